"""Writing video, only ever when the user asks for it."""

import shutil
from pathlib import Path

from eval_camera.frames import Bgr, SessionError
from patchgen.errors import InputError
from patchgen.photos.opencv import cv2

RESERVE_BYTES = 100_000_000
"""Recording stops with this much disk left, so that the results can still be saved."""
_CODECS = {False: ("mp4v", (".mp4", ".mkv", ".avi", ".mov")), True: ("FFV1", (".mkv", ".avi"))}


class Recorder:
    def __init__(self, path: Path, *, lossless: bool) -> None:
        self._path, (self._codec, suffixes) = path, _CODECS[lossless]
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        if path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot record to {path}. Give a name that ends in {' or '.join(suffixes)}.")
        if path.exists():
            raise InputError(f"{path} already exists, and a recording never replaces a file. Give a new name.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot record to {path}, because its folder does not exist. Create it first.")

    def write(self, bgr: Bgr, frames_per_second: float) -> None:
        if shutil.disk_usage(self._path.parent).free < RESERVE_BYTES:
            raise SessionError(f"The disk that holds {self._path.name} is full. Free some space, or record elsewhere.")
        if self._writer is None:
            self._size = (bgr.shape[1], bgr.shape[0])
            self._writer = cv2.VideoWriter(
                str(self._path), cv2.VideoWriter.fourcc(*self._codec), frames_per_second, self._size
            )
        if not self._writer.isOpened():
            raise SessionError(f"Cannot write {self._path.name}. Check that you may write to its folder.")
        if (bgr.shape[1], bgr.shape[0]) != self._size:
            raise SessionError(f"The frames changed size, which {self._path.name} cannot hold. Leave out --record-raw.")
        self._writer.write(bgr)

    def close(self) -> None:
        if self._writer:
            self._writer.release()
