"""One scene, not yet decoded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
"""(height, width, 3), RGB."""


@dataclass(frozen=True)
class Photo:
    name: str
    read: Callable[[int], Picture]
    """Decodes the scene. A large one may come back reduced, but to no fewer pixels a side than asked for."""
    label: str | None = None
    """The true class, as the user wrote it."""
    family: str | None = None
    """Scenes of one family, such as a stretch of video, are not independent."""
    held_out: bool | None = None
    """The side of the split, where it is fixed."""
