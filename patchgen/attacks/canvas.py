"""The trainable picture: a sum of several resolutions, squashed into the printer's palette."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from kornia.color import rgb_to_linear_rgb
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from patchgen.world import srgb
from patchgen.world.pictures import to_image
from patchgen.world.render import World

LEVELS = 4
FINE = 2
"""Pixels of the fine level to one of the model's, at the nearest view."""
MAX_FINE_PX = 256
"""Of the fine level's longer side, since rendering's cost grows with its cube."""
START_NOISE = 0.03
EXPORT_PX = 512
"""The least width of the exported picture, so that its edge cuts cleanly and no pixel shows in print."""


@dataclass(frozen=True)
class Raster:
    """One resolution at which a canvas is painted."""

    levels: int
    count: int
    """How many of the canvas's values, from the first, those levels take."""
    alpha: Tensor
    grain: float
    """The size of an exported pixel, in this raster's."""


class Canvas:
    """Its pixels follow its nearest view, whatever its printed size. Values are one flat tensor.

    Coarse levels let a step move whole shapes, which survive blur and distance. The `plain` raster has the model's own
    pixels. Where the sensor resolves more, the `fine` one adds a level, on which an edge can fall within such a pixel.
    A grey pixel would imitate that edge only at a loss of contrast, and contrast is what a patch is short of.
    """

    def __init__(self, mask: Image.Image, worlds: Sequence[World]) -> None:
        def shape(density: float, most: float = math.inf) -> tuple[int, int]:
            widths = (world.optics.width_px[1] * min(density, 1 / world.optics.scale) for world in worlds)
            width = round(min(most, max(4, *widths)))
            return max(2, round(width * mask.height / mask.width)), width

        self._palette, self._device = worlds[0].printer.palette, worlds[0].device
        self._pasted, self._linear = all(world.pastes for world in worlds), worlds[0].linear
        plain = shape(1)
        fine = plain if self._pasted else max(plain, shape(FINE, MAX_FINE_PX * mask.width / max(mask.size)))
        self._shapes = [(math.ceil(plain[0] / 2**level), math.ceil(plain[1] / 2**level)) for level in range(LEVELS)]
        self._enlargers = [
            [
                interpolate(torch.eye(old)[None], new, mode="linear")[0].to(self._device)
                for old, new in zip(*pair, strict=True)
            ]
            for pair in pairwise(self._shapes[::-1])
        ]
        """Down and across, from each coarse level to the next. At these sizes they are quicker than `interpolate`."""
        self._shapes += [fine] * (fine != plain)
        """In the order of the values."""
        self._counts = [3 * rows * columns for rows, columns in self._shapes]
        exported = fine[1] * math.ceil(EXPORT_PX / fine[1])
        self._mask = mask.resize((exported, round(exported * mask.height / mask.width)), Image.Resampling.BOX)
        self.outline = _alpha(mask, plain)
        """The plain raster's alpha, on the CPU."""
        self.plain, self.fine = (
            Raster(
                levels=levels,
                count=sum(self._counts[:levels]),
                alpha=alpha.to(self._device),
                grain=1.0 if self._pasted else alpha.shape[3] / exported,
            )
            for levels, alpha in ((LEVELS, self.outline), (len(self._shapes), _alpha(mask, fine)))
        )

    def start(self, generator: torch.Generator, picture: Tensor | None = None) -> Tensor:
        """Values that paint nearly grey, or else `picture` (1, 3, height, width)."""
        values = START_NOISE * torch.randn(self.plain.count, generator=generator)
        if picture is not None:
            fitted = interpolate(picture.cpu(), self._shapes[0], mode="bilinear", antialias=True)
            values[: self._counts[0]] = fitted.logit(0.05).flatten() / 2
        return self.completed(values)

    def completed(self, values: Tensor) -> Tensor:
        """With a blank fine level, if they end before it. Checkpoints from before 0.6.0 do."""
        return pad(values, (0, self.fine.count - self.plain.count)) if values.shape[-1] == self.plain.count else values

    def copy_of(self, image: Image.Image) -> Tensor:
        """Values that paint an earlier patch, softened just enough to be moved again."""
        wanted = torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)[None] / 255
        wanted = interpolate(wanted, self._shapes[0], mode="bilinear", antialias=True).to(self._device)
        unit = wanted
        for _ in range(12):
            unit = (unit + wanted - self._palette(unit)).clamp(0, 1)
        return self.start(torch.Generator().manual_seed(0), unit)

    def paint(self, values: Tensor, raster: Raster) -> Tensor:
        """(1, 3, height, width) in sRGB, from just the values that `raster` takes."""
        parts = values.split(self._counts[: raster.levels])
        levels = [part.view(1, 3, *shape) for part, shape in zip(parts, self._shapes, strict=False)]
        total, *finer = levels[:LEVELS][::-1]
        for level, (down, across) in zip(finer, self._enlargers, strict=True):
            total = level + down.mT @ (total @ across)
        for level in levels[LEVELS:]:
            total = level + interpolate(total, level.shape[2:], mode="bilinear")
        return self._palette((2 * total).sigmoid())

    @torch.no_grad()
    def export(self, values: Tensor) -> Image.Image:
        """8-bit RGBA, enlarged as the renderer read it in training: smoothly, unless it is pasted pixel for pixel.

        Where training mixed light, so does this. Mixing sRGB values would darken every fine pattern.
        """
        mode, colours = "nearest-exact" if self._pasted else "bilinear", self.paint(values, self.fine).cpu()
        colours = interpolate(rgb_to_linear_rgb(colours) if self._linear else colours, self._mask.size[::-1], mode=mode)
        image = to_image((srgb.encode(colours) if self._linear else colours)[0])
        image.putalpha(self._mask)
        return image


def _alpha(mask: Image.Image, shape: tuple[int, int]) -> Tensor:
    return torch.from_numpy(np.array(mask.resize(shape[::-1], Image.Resampling.BOX)))[None, None] / 255
