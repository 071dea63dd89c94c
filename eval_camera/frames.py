"""A frame, and what every source of frames provides."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from patchgen.errors import InputError

Bgr = NDArray[np.uint8]
"""(height, width, 3) in OpenCV's channel order."""


class SessionError(InputError):
    """A session cannot go on. What it has measured so far is still good."""


@dataclass(frozen=True)
class Frame:
    bgr: Bgr
    name: str
    time_s: float
    """Since the source began."""
    arrived: float
    """When it was read, by `time.monotonic`."""


class Source:
    """Frames in order. Iterating raises `SessionError` if they end badly."""

    name: str
    """Safe to show: it holds no password."""
    live = False
    stills = False
    """Whether each frame is a photo of its own, not a moment after the last."""
    count: int | None = None
    frames_per_second = 30.0

    def __init__(self) -> None:
        self.requested: dict[str, float] = {}
        self.granted: dict[str, float] = {}
        self.unreadable: list[str] = []

    def __iter__(self) -> Iterator[Frame]:
        raise NotImplementedError

    def close(self) -> None:
        """Give the device or file back."""
