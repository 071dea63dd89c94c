"""OpenCV, imported only by what needs it: its usual wheel fails to import on a server with no libGL."""

import os

from patchgen.errors import InputError

# FFmpeg's own messages repeat a stream's address, password included, and ours name the cause better.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")

try:
    import cv2
except ImportError as error:
    raise InputError(
        f"Video and camera work need OpenCV, which failed to load ({error}). Install libGL (apt install libgl1 "
        "libglib2.0-0), or run: pip uninstall -y opencv-python && pip install opencv-python-headless"
    ) from error

__all__ = ["cv2", "open_video"]


def open_video(path: os.PathLike[str]) -> cv2.VideoCapture:
    """A video file, turned upright as a player shows it."""
    capture = cv2.VideoCapture(os.fspath(path), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError(f"{path} is not a readable video. It may be cut short; save it again as MP4.")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture
