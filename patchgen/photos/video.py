"""Scenes taken from a video."""

import functools
import threading
from pathlib import Path

import numpy as np

from patchgen.errors import InputError
from patchgen.photos.opencv import cv2, open_video
from patchgen.photos.photo import Photo, Picture

MAX_STRETCHES = 40
FRAMES_PER_STRETCH = 4
USED_SHARE = 0.6
"""The rest of each stretch is skipped, so that neighbouring stretches do not end and begin on one picture."""
_SEEK_BEYOND = 48


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.capture = open_video(path)
        self._next = 0
        self._lock = threading.Lock()

    def frame(self, index: int, _at_least_px: int) -> Picture:
        with self._lock:
            if 0 <= index - self._next < _SEEK_BEYOND:
                for _ in range(index - self._next):
                    self.capture.grab()
            else:
                self.capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            read, bgr = self.capture.read()
            self._next = index + 1
        if not read:
            raise InputError(f"Frame {index} of {self.path.name} cannot be decoded. The file may be cut short.")
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def video_photos(path: Path) -> list[Photo]:
    """A few frames from each of up to `MAX_STRETCHES` stretches of a second or more."""
    reader = _Reader(path)
    count = int(reader.capture.get(cv2.CAP_PROP_FRAME_COUNT))
    if count < 1:
        count = sum(1 for _ in iter(open_video(path).grab, False))
    stretches = int(np.clip(count / max(1, reader.capture.get(cv2.CAP_PROP_FPS)), 1, MAX_STRETCHES))
    within = np.linspace(0, USED_SHARE, FRAMES_PER_STRETCH)
    return [
        Photo(f"{path.name}@{index}", functools.partial(reader.frame, index), family=f"{path.name} stretch {stretch}")
        for stretch in range(stretches)
        for index in sorted({int((stretch + share) * count / stretches) for share in within})
    ]
