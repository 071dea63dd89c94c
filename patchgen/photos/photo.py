"""One scene, not yet decoded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
"""(height, width, 3), RGB."""


@dataclass(frozen=True, eq=False)
class Thing:
    """An object in a scene."""

    corners: NDArray[np.float64]
    """(4, 2), clockwise from the top left."""
    label: str | None

    @classmethod
    def round(cls, points: NDArray[np.float64], label: str | None) -> Thing:
        """The quadrilateral of four points, if it is convex, or else the box round the points."""
        if len(points) == 4:
            x, y = (points - points.mean(0)).T
            ring = points[np.argsort(np.arctan2(y, x))]
            edges = np.roll(ring, -1, 0) - ring
            if (edges[:, 0] * np.roll(edges[:, 1], -1) - edges[:, 1] * np.roll(edges[:, 0], -1) > 0).all():
                return cls(np.roll(ring, -int(np.argmax(edges[:, 0] / np.hypot(*edges.T))), 0), label)
        (left, top), (right, bottom) = points.min(0), points.max(0)
        return cls(np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float), label)

    @property
    def box(self) -> list[float]:
        return [*self.corners.min(0).tolist(), *self.corners.max(0).tolist()]

    @property
    def sides(self) -> NDArray[np.float64]:
        """The shorter of each pair of opposite sides."""
        return np.hypot(*(np.roll(self.corners, -1, 0) - self.corners).T).reshape(2, 2).min(0)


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
    things: tuple[Thing, ...] = ()
    """Its objects, in one model's pixels."""
    carrier: Thing | None = None
    """The one of them that the sticker lies on."""
