"""The trainable picture: a sum of several resolutions, squashed into the printer's palette."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from kornia.color import rgb_to_linear_rgb
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from patchgen.world import srgb
from patchgen.world.pictures import to_image
from patchgen.world.render import World

LEVELS = 4
START_NOISE = 0.03
EXPORT_PX = 512
"""The least width of the exported picture, so that its edge cuts cleanly and no pixel shows in print."""


class Canvas:
    """It has as many pixels as its nearest view can resolve, whatever its printed size. Values are one flat tensor.

    Coarse levels let a step move whole shapes, which survive blur and distance.
    """

    def __init__(self, mask: Image.Image, worlds: Sequence[World]) -> None:
        width = max(4, *(round(world.optics.width_px[1] / max(1, world.optics.scale)) for world in worlds))
        height = max(2, round(width * mask.height / mask.width))
        self._levels = [(math.ceil(height / 2**level), math.ceil(width / 2**level)) for level in range(LEVELS)]
        self._counts = [3 * rows * columns for rows, columns in self._levels]
        self._palette, self._device = worlds[0].printer.palette, worlds[0].device
        self._pasted, self._linear = all(world.pastes for world in worlds), worlds[0].linear
        exported = width * math.ceil(EXPORT_PX / width)
        self._mask = mask.resize((exported, round(exported * mask.height / mask.width)), Image.Resampling.BOX)
        self.grain = 1.0 if self._pasted else width / exported
        self.alpha = torch.from_numpy(np.array(mask.resize((width, height), Image.Resampling.BOX)))[None, None] / 255

    def start(self, generator: torch.Generator, picture: Tensor | None = None) -> Tensor:
        """Values that paint nearly grey, or else `picture` (1, 3, height, width)."""
        values = START_NOISE * torch.randn(sum(self._counts), generator=generator)
        if picture is not None:
            fitted = interpolate(picture.cpu(), self._levels[0], mode="bilinear", antialias=True)
            values[: self._counts[0]] = fitted.logit(0.05).flatten() / 2
        return values

    def copy_of(self, image: Image.Image) -> Tensor:
        """Values that paint an earlier patch, softened just enough to be moved again."""
        wanted = torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)[None] / 255
        wanted = interpolate(wanted, self._levels[0], mode="bilinear", antialias=True).to(self._device)
        unit = wanted
        for _ in range(12):
            unit = (unit + wanted - self._palette(unit)).clamp(0, 1)
        return self.start(torch.Generator().manual_seed(0), unit)

    def paint(self, values: Tensor) -> Tensor:
        """(1, 3, height, width) in sRGB."""
        levels = [part.view(1, 3, *shape) for part, shape in zip(values.split(self._counts), self._levels, strict=True)]
        total = levels.pop()
        for level in reversed(levels):
            total = level + interpolate(total, level.shape[2:], mode="bilinear")
        return self._palette((2 * total).sigmoid())

    @torch.no_grad()
    def export(self, values: Tensor) -> Image.Image:
        """8-bit RGBA, enlarged as the renderer read it in training: smoothly, unless it is pasted pixel for pixel.

        Where training mixed light, so does this. Mixing sRGB values would darken every fine pattern.
        """
        mode, colours = "nearest-exact" if self._pasted else "bilinear", self.paint(values).cpu()
        colours = interpolate(rgb_to_linear_rgb(colours) if self._linear else colours, self._mask.size[::-1], mode=mode)
        image = to_image((srgb.encode(colours) if self._linear else colours)[0])
        image.putalpha(self._mask)
        return image
