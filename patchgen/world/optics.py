"""Physical units both ways: millimetres and metres to pixels in the model's input, and back."""

import math
from dataclasses import dataclass

from patchgen.errors import InputError
from patchgen.models.framing import Framing
from patchgen.settings.situation import DEFAULT_SIZE, SIZE_LIMITS, Situation


def focal_length_px(frame_width: float, fov_deg: float) -> float:
    return frame_width / 2 / math.tan(math.radians(fov_deg) / 2)


@dataclass(frozen=True)
class Optics:
    """A pinhole camera followed by the model's resize and crop. Pixels are the model's unless named otherwise."""

    height: int
    width: int
    scale: float
    """Model pixels per sensor pixel, across."""
    stretch: float
    """Scale down over scale across: not 1 where the model squashes its frames."""
    focal_px: float
    size_mm: float
    size: tuple[float, float]
    """Patch width as a share of the shorter side."""
    cover: tuple[float, float] | None
    """On an object: the share of its face that the sticker covers. `size` is then only what that can come to."""

    @classmethod
    def of(cls, situation: Situation, framing: Framing) -> Optics:
        across, down = (new / old for new, old in zip(framing.resized(*situation.frame), situation.frame, strict=True))
        focal_px = focal_length_px(situation.frame[0], situation.fov_deg) * across
        size = situation.size or DEFAULT_SIZE
        if situation.cover:
            size = (situation.cover[0] ** 0.5 / 4, situation.cover[1] ** 0.5)
        elif situation.distance_m:
            share_at_1_m = focal_px * situation.size_mm / 1000 / min(framing.height, framing.width)
            size = (share_at_1_m / situation.distance_m[1], share_at_1_m / situation.distance_m[0])
            if size[0] < SIZE_LIMITS[0] or size[1] > SIZE_LIMITS[1]:
                raise InputError(
                    f"At those distances a {situation.size_mm:g} mm patch spans {size[0]:.1%} to {size[1]:.1%} of what "
                    f"the model sees. Keep --distance-m from {share_at_1_m / SIZE_LIMITS[1]:.2f} to "
                    f"{share_at_1_m / SIZE_LIMITS[0]:.1f}, or change --size-mm."
                )
        stretch = down / across if framing.resize == "squash" else 1.0
        return cls(framing.height, framing.width, across, stretch, focal_px, situation.size_mm, size, situation.cover)

    @property
    def side(self) -> int:
        return min(self.height, self.width)

    @property
    def width_px(self) -> tuple[float, float]:
        """The patch's width at its furthest and at its nearest."""
        return self.size[0] * self.side, self.size[1] * self.side

    @property
    def distance_m(self) -> tuple[float, float]:
        """The nearest and the furthest distance."""
        return self.distance_at(self.width_px[1]), self.distance_at(self.width_px[0])

    def distance_at(self, width_px: float) -> float:
        return self.focal_px * self.size_mm / 1000 / width_px
