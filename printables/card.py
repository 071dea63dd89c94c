"""The test card: a patch between markers that tell a camera which card it sees, how far away and at what angle."""

import math
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from patchgen.patch import Patch
from patchgen.world.optics import focal_length_px
from printables.markers import CELLS, Marker, at_corners
from printables.pdf import Document

Shown = Literal["patch", "control"]
FIRST_IDS: dict[Shown, int] = {"patch": 20, "control": 24}
LEAST_MARKER_PX = 27
"""A marker's side in the sensor's pixels, at the furthest distance and steepest tilt: 4.5 to a cell."""
LEAST_MARKER_SHARE = 0.2


@dataclass(frozen=True)
class Card:
    """The whole card scales with the patch's width, so it is found at the trained distances at any printed size."""

    patch: Patch
    shown: Shown = "patch"

    @property
    def name(self) -> str:
        return f"{self.shown} card"

    @property
    def marker_mm(self) -> float:
        share = LEAST_MARKER_SHARE
        if purpose := self.patch.purpose:
            situation = purpose.situation
            focal_px = focal_length_px(situation.frame[0], situation.fov_deg)
            patch_px = focal_px * situation.size_mm / 1000 / purpose.distance_m[1]
            share = max(share, LEAST_MARKER_PX / patch_px / math.cos(math.radians(situation.ranges.tilt_deg[1])))
        return share * self.patch.size_mm

    @property
    def size_mm(self) -> tuple[float, float]:
        """A cell of bare paper surrounds each marker."""
        marker, clear = self.marker_mm, self.marker_mm / CELLS
        width = max(self.patch.size_mm, 2 * marker + 2 * clear) + 2 * clear
        return width, self.patch.size_mm * self.patch.aspect + 2 * (marker + 2 * clear)

    @property
    def markers(self) -> list[Marker]:
        (width, height), clear = self.size_mm, self.marker_mm / CELLS
        return at_corners(FIRST_IDS[self.shown], clear, clear, width - clear, height - clear, self.marker_mm)

    @property
    def patch_box_mm(self) -> tuple[float, float, float, float]:
        width, height = self.patch.size_mm, self.patch.size_mm * self.patch.aspect
        return (self.size_mm[0] - width) / 2, (self.size_mm[1] - height) / 2, width, height

    def draw(self, document: Document) -> None:
        width, height = self.size_mm
        document.line([(0, 0), (width, 0), (width, height), (0, height), (0, 0)], 0.15, (150, 150, 150), dash=1.5)
        document.picture(self.patch.image, self.patch_box_mm)
        for marker in self.markers:
            marker.draw(document)

    def as_patch(self) -> Patch:
        """The cut-out card as one opaque picture, for simulation."""
        per_mm = 512 / self.size_mm[0]
        image = Image.new("RGBA", (512, round(self.size_mm[1] * per_mm)), "white")
        left, top, width, height = (round(length * per_mm) for length in self.patch_box_mm)
        image.alpha_composite(self.patch.image.resize((width, height), Image.Resampling.BILINEAR), (left, top))
        for marker in self.markers:
            cells = Image.fromarray(marker.white).resize((round(marker.side_mm * per_mm),) * 2)
            image.paste(cells, (round(marker.left_mm * per_mm), round(marker.top_mm * per_mm)))
        return Patch(image, self.size_mm[0], self.patch.purpose)
