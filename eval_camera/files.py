"""Recorded sources, of which every frame is scored: a video file and a folder of photos."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eval_camera.frames import Frame, SessionError, Source
from patchgen.errors import InputError
from patchgen.photos.folder import picture_files, read_picture
from patchgen.photos.opencv import cv2, open_video

SHORT_SHARE = 0.9
"""A file's stated length is only an estimate. One that ends before this share of it was cut short."""


class VideoFile(Source):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.name, self._capture = path.name, open_video(path)
        self.count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None
        self.frames_per_second = max(0, self._capture.get(cv2.CAP_PROP_FPS)) or self.frames_per_second

    def __iter__(self) -> Iterator[Frame]:
        time_s = 0.0
        for index in itertools.count():
            read, bgr = self._capture.read()
            if not read:
                break
            time_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or index / self.frames_per_second
            yield Frame(np.asarray(bgr, np.uint8), str(index), time_s, time.monotonic())
        reached = max(index, time_s * self.frames_per_second)  # The second is right where the frame rate varies.
        if not index or (self.count and reached < SHORT_SHARE * self.count - 2):
            raise SessionError(
                f"{self.name} ends after {index} of its {self.count} frames. It is damaged or cut short."
            )

    def close(self) -> None:
        self._capture.release()


class PhotoFolder(Source):
    stills = True
    frames_per_second = 1.0

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.name, self._folder, self._files = folder.resolve().name, folder, picture_files(folder)
        self.count = len(self._files)

    def __iter__(self) -> Iterator[Frame]:
        for index, name in enumerate(self._files):
            try:
                yield Frame(_as_bgr(read_picture(self._folder, name, None)), name, index, time.monotonic())
            except InputError as error:
                self.unreadable.append(str(error))
        if len(self.unreadable) == self.count:
            raise SessionError(f"Nothing in {self.name} can be read. {self.unreadable[0]}")


def read_bgr(path: Path) -> np.ndarray:
    return _as_bgr(read_picture(path.parent, path.name, None))


def _as_bgr(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
