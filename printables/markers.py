"""ArUco markers of the 4x4_50 dictionary. The bits are tabled here so that printing needs no OpenCV."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from printables.pdf import Document

CELLS = 6
_BITS = {20: 0x868B, 21: 0xB02B, 22: 0xCCD5, 23: 0xDD82, 24: 0xFE47, 25: 0x9471, 26: 0xACE4, 27: 0xA554}
_BITS |= {40: 0x1718, 41: 0x2A28, 42: 0x328C, 43: 0x38B2}


@dataclass(frozen=True)
class Marker:
    id: int
    left_mm: float
    top_mm: float
    side_mm: float

    @property
    def corners_mm(self) -> NDArray[np.float64]:
        """(4, 2), clockwise from the top left, as OpenCV reports them."""
        return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * self.side_mm + (self.left_mm, self.top_mm)

    @property
    def white(self) -> NDArray[np.bool_]:
        """(6, 6): which cells are bare paper."""
        return np.pad((_BITS[self.id] >> np.arange(15, -1, -1) & 1).reshape(4, 4), 1).astype(bool)

    def draw(self, document: Document) -> None:
        cell = self.side_mm / CELLS
        document.fill(
            [(self.left_mm + x * cell, self.top_mm + y * cell, cell, cell) for y, x in np.argwhere(~self.white)]
        )


def at_corners(first_id: int, left: float, top: float, right: float, bottom: float, side: float) -> list[Marker]:
    """Four markers inside the corners of a rectangle, numbered clockwise from its top left."""
    places = [(left, top), (right - side, top), (right - side, bottom - side), (left, bottom - side)]
    return [Marker(first_id + n, x, y, side) for n, (x, y) in enumerate(places)]
