"""Camera faults, stated in sensor pixels and applied at the model's size, shrunk as its resize shrinks them."""

import functools
import io
import math
from dataclasses import dataclass
from typing import Any

import torch
from kornia.color import rgb_to_ycbcr
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from torch import Tensor
from torch.nn.functional import conv2d, grid_sample, pad

from patchgen.settings.conditions import Conditions
from patchgen.world.pictures import crops
from patchgen.world.views import Rows, Views

BLOCK = 8
_NOISE_SPARE_PX = 256


def lens_kernels(views: Views, conditions: Conditions, scale: float) -> Tensor | None:
    """(n, k, k): defocus and motion blur together, or None for a perfect lens."""
    if not conditions.uses("defocus_px", "motion_px"):
        return None
    radius = max(1, math.ceil(scale * math.hypot(2.2 * conditions.defocus_px[1], conditions.motion_px[1] / 2)))
    # The kernel is built from its spectrum, so that a blur of a fraction of a pixel still has its true width.
    frequency = 2 * math.pi * torch.fft.fftfreq(2 * radius + 1, device=views.defocus_px.device)
    defocus, motion, angle = (
        value[:, None, None]
        for value in (views.defocus_px * scale, views.motion_px * scale, views.motion_angle_deg.deg2rad())
    )
    along = frequency * angle.cos() + frequency[:, None] * angle.sin()
    spread = frequency.square() + frequency[:, None].square()
    spectrum = torch.exp(-defocus.square() * spread / 2) * torch.sinc(motion * along / (2 * math.pi))
    wave = frequency[:, None] * torch.arange(-radius, radius + 1, device=frequency.device)
    kernels = (wave.cos().T @ spectrum @ wave.cos() - wave.sin().T @ spectrum @ wave.sin()).relu()
    return kernels / kernels.sum((1, 2), keepdim=True)


def blur(light: Tensor, kernels: Tensor) -> Tensor:
    """By `lens_kernels`. The outermost pixels are repeated beyond the edge, where they earn no gradient."""
    return _Blur.apply(light, kernels)


class _Blur(torch.autograd.Function):
    """A lens's kernel is symmetric, so its gradient is the same blur again, at half the cost of autograd's."""

    @staticmethod
    def forward(context: Any, light: Tensor, kernels: Tensor) -> Tensor:
        context.kernels = kernels = kernels[:, None].expand(-1, light.shape[1], -1, -1).flatten(0, 1)[:, None]
        padded = pad(light, [kernels.shape[3] // 2] * 4, mode="replicate")
        return conv2d(padded.flatten(0, 1), kernels, groups=len(kernels)).view_as(light)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        kernels = context.kernels
        return conv2d(gradient.flatten(0, 1), kernels, padding="same", groups=len(kernels)).view_as(gradient), None


def sensor_noise(views: Views, shape: torch.Size, scale: float) -> Tensor:
    """(n, 3, height, width). The resize averages 1 / scale squared sensor pixels into each of the model's."""
    field, corner_px = _noise_field(*shape, views.noise.device), (views.noise_offset * _NOISE_SPARE_PX).long()
    noise = crops(field, corner_px.new_zeros(len(views)), corner_px, (shape[1], shape[0]))
    return noise.mul_((views.noise * min(1.0, scale))[:, None, None, None])


@functools.lru_cache(maxsize=8)
def _noise_field(height: int, width: int, device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(1, 3, height + _NOISE_SPARE_PX, width + _NOISE_SPARE_PX, generator=generator).to(device)


@dataclass(frozen=True)
class Codec(Rows):
    """Colour subsampling and JPEG, as a gain and a number of levels for each coefficient of an 8 by 8 block.

    A frequency in the model's pixels is `scale` times that frequency in the sensor's, and its step is read from
    the JPEG table there. At a scale of 1 this is JPEG's own quantisation.
    """

    gain: Tensor
    levels: Tensor
    """Both (n, 3, 1, 8, width): one row of blocks."""

    @classmethod
    def of(cls, views: Views, width: int, scale: float) -> Codec:
        quality, blur_px = (value.view(-1, 1, 1, 1) for value in (views.jpeg_quality, views.chroma_blur_px * scale))
        strength = torch.where(quality < 50, 50 / quality, 2 - quality / 50)
        step = (strength * _tables(scale, quality.device)).clamp(1e-3, 255) * (min(1.0, scale) / 255)
        squared = _cosine_basis(quality.device)[1].square()
        chroma = torch.exp((blur_px.square() * (squared + squared[:, None]) / -2).clamp_min(-20))
        gain = torch.cat([torch.ones_like(chroma), chroma, chroma], 1)
        return cls(*(table.repeat(1, 1, 1, math.ceil(width / BLOCK))[:, :, None] for table in (gain, 1 / step)))

    def apply(self, frames: Tensor) -> Tensor:
        count, _, height, width = frames.shape
        if height % BLOCK or width % BLOCK:
            padded = pad(frames, (0, -width % BLOCK, 0, -height % BLOCK), mode="replicate")
            return self.apply(padded)[..., :height, :width]
        there, back = _transforms(frames.device)

        def transform(values: Tensor, colour: Tensor, down: Tensor, across: Tensor) -> Tensor:
            values = colour.expand(count, 3, 3).bmm(values.reshape(count, 3, -1)).view(-1, BLOCK, width)
            values = down.expand(len(values), -1, -1).bmm(values).view(-1, len(across)) @ across
            return values.view(count, 3, -1, BLOCK, width)

        coefficients = transform(frames, *there) * self.gain
        return transform(round_(coefficients, self.levels), *back).view(frames.shape)


def round_(values: Tensor, levels: Tensor | float) -> Tensor:
    """In place, to this many levels in each unit. The gradient passes as if there had been no rounding."""
    values.detach().mul_(levels).round_().div_(levels)
    return values


@functools.lru_cache(maxsize=4)
def _cosine_basis(device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal DCT matrix of a block, and each row's frequency in radians per pixel."""
    with torch.inference_mode(False):
        frequency = torch.arange(BLOCK) * math.pi / BLOCK
        basis = torch.cos(frequency[:, None] * (torch.arange(BLOCK) + 0.5))
        return (basis / basis.norm(dim=1, keepdim=True)).to(device), frequency.to(device)


@functools.lru_cache(maxsize=4)
def _transforms(device: torch.device) -> list[list[Tensor]]:
    """To a block's coefficients and back, for colours, columns and rows. Rows go two at a time, which is quicker."""
    to_ycbcr = (rgb_to_ycbcr(torch.eye(3)[..., None]) - rgb_to_ycbcr(torch.zeros(3, 3, 1)))[..., 0]
    basis = _cosine_basis(to_ycbcr.device)[0]
    there = [to_ycbcr, basis, torch.block_diag(basis.T, basis.T)]
    back = [to_ycbcr.inverse(), basis.T, torch.block_diag(basis, basis)]
    return [[matrix.contiguous().to(device) for matrix in way] for way in (there, back)]


@functools.lru_cache(maxsize=4)
def _tables(scale: float, device: torch.device) -> Tensor:
    """JPEG's standard tables (libjpeg's at quality 50), read at the frequencies that survive the resize."""
    buffer = io.BytesIO()
    Image.new("RGB", (BLOCK, BLOCK)).save(buffer, "JPEG", quality=50)
    luma, chroma = JpegImageFile(io.BytesIO(buffer.getvalue())).quantization.values()
    tables = torch.tensor([luma, chroma, chroma]).float().view(1, 3, BLOCK, BLOCK)
    at = torch.linspace(-1, 2 * scale - 1, BLOCK)
    grid = torch.stack(torch.meshgrid(at, at, indexing="xy"), -1)[None]
    return grid_sample(tables, grid, padding_mode="border", align_corners=True).to(device)
