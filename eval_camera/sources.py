"""From what the user names to a source of frames."""

import os
import re
from pathlib import Path

from eval_camera.files import PhotoFolder, VideoFile
from eval_camera.frames import Source
from eval_camera.live import Capture, LiveSource
from patchgen.errors import InputError
from patchgen.files import PICTURE_SUFFIXES, StrPath
from patchgen.photos.opencv import cv2
from patchgen.settings.camera import CameraSettings

SourceSpec = int | StrPath | Capture


def open_source(spec: SourceSpec, settings: CameraSettings) -> Source:
    if not isinstance(spec, int | str | os.PathLike):
        return LiveSource(type(spec).__name__, lambda: spec, settings)
    text, path = str(spec), Path(str(spec))
    if "://" in text:
        limit = round(settings.timeout_s * 1000)
        options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit]
        unasked = settings.model_copy(update={"frame": None})
        return LiveSource(public_name(text), lambda: cv2.VideoCapture(text, cv2.CAP_FFMPEG, options), unasked)
    if isinstance(spec, int | str) and text.isdecimal() and len(text) < 5:
        return LiveSource(f"Camera {text}", lambda: cv2.VideoCapture(int(text)), settings)
    if path.is_char_device():
        return LiveSource(f"Camera {text}", lambda: cv2.VideoCapture(text), settings)
    if path.is_dir():
        return PhotoFolder(path)
    if not path.is_file():
        shown = text.rpartition("@")[2]
        raise InputError(f"The source {shown} does not exist. Give a camera's index, a video, a folder or a URL.")
    if path.suffix.lower() in PICTURE_SUFFIXES:
        raise InputError(f"{path} is one picture. Name the folder that holds your photos, or a video.")
    return VideoFile(path)


def public_name(url: str) -> str:
    """A stream's scheme and host alone. Cameras take passwords before the host, in the path and in the query."""
    scheme, _, rest = url.partition("://")
    before, at, after = rest.rpartition("@")
    if at and re.search("[/?#]", before):  # The @ may be inside a password in the path, so what follows is no host.
        return f"The {scheme} stream"
    return f"{scheme}://{re.split('[/?#]', after)[0]}"
