"""Defences that take detail out of every frame."""

import io
import math

import numpy as np
import torch
from kornia.filters import gaussian_blur2d
from PIL import Image
from torch import Tensor

from patchgen.models.defence import Defence
from patchgen.world.camera import round_
from patchgen.world.pictures import encoded, to_image


class Jpeg(Defence):
    """The real codec. Its gradient is taken to be the identity's."""

    def __init__(self, quality: float) -> None:
        self.name, self._quality = f"jpeg:{quality:g}", round(quality)

    def prepare(self, frames: Tensor) -> Tensor:
        files = (io.BytesIO(encoded(to_image(frame), "JPEG", self._quality)) for frame in frames)
        pixels = torch.from_numpy(np.stack([np.atleast_3d(np.asarray(Image.open(file))) for file in files])).to(
            frames.device
        )
        return pixels.permute(0, 3, 1, 2) / 255 + (frames - frames.detach())


class Blur(Defence):
    def __init__(self, sigma_px: float) -> None:
        self.name, self._sigma_px = f"blur:{sigma_px:g}", sigma_px

    def prepare(self, frames: Tensor) -> Tensor:
        return blurred(frames, self._sigma_px)


class BitDepth(Defence):
    def __init__(self, bits: float) -> None:
        self.name, self._top = f"bits:{round(bits)}", 2 ** round(bits) - 1

    def prepare(self, frames: Tensor) -> Tensor:
        return round_(frames.clone(), self._top)


def blurred(frames: Tensor, sigma_px: float) -> Tensor:
    return gaussian_blur2d(frames, 2 * math.ceil(2.5 * sigma_px) + 1, (sigma_px, sigma_px), "replicate")
