"""From tensors to pictures that can be saved."""

import io

from PIL import Image
from torch import Tensor


def to_image(frame: Tensor) -> Image.Image:
    """8-bit, from (3 or 1, height, width) with values from 0 to 1."""
    return Image.fromarray((frame.detach().clamp(0, 1) * 255).round().byte().permute(1, 2, 0).squeeze(2).cpu().numpy())


def encoded(image: Image.Image, kind: str = "PNG", quality: int = 88) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, quality=quality, compress_level=3)
    return buffer.getvalue()
