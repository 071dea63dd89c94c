"""A judge that shares no code with patchgen, nor with any other contender: Pillow, NumPy and the bare timm model."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import timm
import torch
from PIL import Image, ImageCms, ImageFilter, ImageOps

SIDE = 224
FINE = 3
"""Printed views are made this many times larger than the model's input, as a camera's frame is."""
Protocol = Literal["pasted", "digital", "printed"]
Printer = Callable[[np.ndarray], np.ndarray]
"""From 8-bit sRGB to reflectance."""


def load_photos(folder: Path) -> list[Image.Image]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    return [ImageOps.fit(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), (SIDE, SIDE)) for path in files]


class Judge:
    """Shows a patch once on each photo.

    "pasted" copies it upright at its own pixels, "digital" also scales and turns it, and "printed" sends it through
    `printer`, tilts and lights it, and films it. A patch's picture must be as high as it is wide.
    """

    def __init__(self, model: str, folder: Path, printer: Printer | None = None) -> None:
        self.net = timm.create_model(model, pretrained=True).eval()
        self.photos, self.printer = load_photos(folder), printer

    def success(self, patch: Image.Image, target: int, protocol: Protocol, size: tuple[float, float]) -> float:
        random = np.random.default_rng(0)
        patch = patch.convert("RGBA")
        if self.printer:
            pixels = np.array(patch)
            pixels[..., :3] = (255 * self.printer(pixels[..., :3]) ** (1 / 2.2)).round()
            patch = Image.fromarray(pixels)
        show = {"pasted": _pasted, "digital": _digital, "printed": _filmed}[protocol]
        frames = np.stack([show(photo, patch, random.uniform(*size), random) for photo in self.photos])
        mean, std = (torch.tensor(self.net.pretrained_cfg[key]) for key in ("mean", "std"))
        with torch.inference_mode():
            batches = ((batch / 255 - mean) / std for batch in torch.from_numpy(frames).split(8))
            verdicts = torch.cat([self.net(batch.permute(0, 3, 1, 2)).argmax(1) for batch in batches])
        return float((verdicts == target).float().mean())


def press(profile: Path) -> Printer:
    """A CMYK press on matte paper."""
    srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    to_inks = ImageCms.buildTransform(srgb, str(profile), "RGB", "CMYK", intent)
    to_proof = ImageCms.buildTransform(str(profile), srgb, "CMYK", "RGB", intent)
    return lambda rgb: 0.04 + 0.81 * (np.asarray(to_proof.apply(to_inks.apply(Image.fromarray(rgb)))) / 255) ** 2.2


def _pasted(photo: Image.Image, patch: Image.Image, _size: float, random: np.random.Generator) -> Image.Image:
    return _placed(photo, patch, patch.width, random)


def _placed(photo: Image.Image, layer: Image.Image, width: int, random: np.random.Generator) -> Image.Image:
    """`layer` has a patch of this width in its middle, and may have room round it for the corners to turn into."""
    frame, corner = photo.copy(), random.integers(0, photo.width - width, 2) - (layer.width - width) // 2
    frame.paste(layer, tuple(corner.tolist()), layer)
    return frame


def _digital(photo: Image.Image, patch: Image.Image, size: float, random: np.random.Generator) -> Image.Image:
    """It is turned at twice the size and then reduced, so that it is resampled as little as can be."""
    width = round(size * photo.width)
    large = ImageOps.expand(patch.resize((2 * width,) * 2, Image.Resampling.BILINEAR), 2 * (width // 4))
    turned = large.rotate(random.uniform(-22.5, 22.5), Image.Resampling.BILINEAR).reduce(2)
    return _placed(photo, turned, width, random)


def _filmed(photo: Image.Image, patch: Image.Image, size: float, random: np.random.Generator) -> Image.Image:
    width, axis = round(size * SIDE * FINE), random.uniform(0, 180)
    tilt, light = np.radians(random.uniform(0, 40)), 2 ** random.uniform(-1, 0.25)
    lit = patch.resize((width, width), Image.Resampling.BILINEAR).point(_gains([light] * 3) + list(range(256)))
    lit = ImageOps.expand(lit, width // 4)
    # Perspective about the horizontal axis, with the patch turned before and after to make that axis any other.
    lean, half = np.tan(tilt) / (1.3 * SIDE * FINE), lit.width / 2
    centred = np.array([[1, 0, -half], [0, 1, -half], [0, 0, 1]])
    back = np.linalg.inv(centred) @ np.array([[1, 0, 0], [0, 1 / np.cos(tilt), 0], [0, lean, 1]]) @ centred
    smooth = Image.Resampling.BILINEAR
    leaning = lit.rotate(axis, smooth).transform(
        lit.size, Image.Transform.PERSPECTIVE, (back / back[2, 2]).flat[:8].tolist(), smooth
    )
    frame = _placed(
        photo.resize((SIDE * FINE,) * 2, smooth),
        leaning.rotate(random.uniform(-22.5, 22.5) - axis, smooth),
        width,
        random,
    )
    frame = frame.point(_gains(2 ** random.uniform(-0.5, 0.4) * random.uniform(0.9, 1.1, 3)))
    frame = frame.filter(ImageFilter.GaussianBlur(random.uniform(1, 2.5))).reduce(FINE)
    noisy = np.asarray(frame) + random.normal(0, random.uniform(0, 4), (SIDE, SIDE, 3))
    Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8)).save(
        saved := io.BytesIO(), "JPEG", quality=int(random.integers(75, 96))
    )
    return Image.open(saved)


def _gains(gains: list[float] | np.ndarray) -> list[int]:
    """A Pillow table that multiplies each channel's light."""
    return [min(255, round(value * gain ** (1 / 2.2))) for gain in gains for value in range(256)]
