"""Cutting tensors of pictures, and turning them into pictures that can be saved."""

import io

import torch
from PIL import Image
from torch import Tensor


def crops(pictures: Tensor, which: Tensor, corner_px: Tensor, size: tuple[int, int]) -> Tensor:
    """Parts of contiguous `pictures`, one for each of `which`. `corner_px` (n, 2) and `size` are x first."""
    each, channel, row, _ = pictures.stride()
    channels, rows = (torch.arange(count, device=which.device) for count in (pictures.shape[1], size[1]))
    corners = which * each + corner_px[:, 1] * row + corner_px[:, 0]
    starts = corners[:, None, None] + channels[:, None] * channel + rows * row
    lines = pictures.view(-1).unfold(0, size[0], 1)
    if lines.is_cpu:  # There it copies whole lines, ten times as fast as indexing does.
        return lines.index_select(0, starts.flatten()).unflatten(0, starts.shape)
    return lines[starts]


def to_image(frame: Tensor) -> Image.Image:
    """8-bit, from (3 or 1, height, width) with values from 0 to 1."""
    return Image.fromarray((frame.detach().clamp(0, 1) * 255).round().byte().permute(1, 2, 0).squeeze(2).cpu().numpy())


def encoded(image: Image.Image, kind: str = "PNG", quality: int = 88) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, quality=quality, compress_level=3)
    return buffer.getvalue()
