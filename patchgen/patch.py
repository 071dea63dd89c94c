"""The patch: pixels, mask and physical size."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from patchgen.errors import InputError
from patchgen.files import StrPath, write_atomically
from patchgen.images import open_image, srgb_profile
from patchgen.settings.situation import Situation

MM_PER_INCH = 25.4
MAX_ASPECT = 8
DEFAULT_SIZE_MM: float = Situation.model_fields["size_mm"].default


@dataclass(frozen=True)
class Purpose:
    """What a patch was trained for."""

    models: tuple[str, ...]
    target: str | int | None
    """A label, an index or a picture; None for an untargeted patch."""
    goal: str
    """The goal in words."""
    situation: Situation
    distance_m: tuple[float, float]
    """The distances that the trained sizes stand for, at the situation's printed width."""
    seen: frozenset[str] = frozenset()
    """Fingerprints of the training photos, which evaluation leaves out."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Those that were set on the training photos, for embedders."""


@dataclass(frozen=True, eq=False)
class Patch:
    """Exactly what is printed and what is scored."""

    image: Image.Image
    """8-bit sRGB with alpha."""
    size_mm: float = DEFAULT_SIZE_MM
    """Printed width."""
    purpose: Purpose | None = None

    @classmethod
    def load(cls, path: StrPath, *, size_mm: float = DEFAULT_SIZE_MM, purpose: Purpose | None = None) -> Patch:
        """Read anyone's patch. Without alpha it is an opaque rectangle; a transparent border is trimmed."""
        return cls(_trimmed(open_image(path).convert("RGBA"), path), size_mm, purpose)

    @property
    def aspect(self) -> float:
        """Height over width."""
        return self.image.height / self.image.width

    @property
    def distance_m(self) -> tuple[float, float] | None:
        """The nearest and the furthest distance that it was trained for, at its present width, unless on an object."""
        if self.purpose is None or self.purpose.situation.cover:
            return None
        near, far = (metres * self.size_mm / self.purpose.situation.size_mm for metres in self.purpose.distance_m)
        return near, far

    @property
    def digest(self) -> str:
        """A short hash of the pixels, which ties a sheet or a set of trials to its patch."""
        return hashlib.sha256(self.image.tobytes()).hexdigest()[:12]

    def png(self) -> bytes:
        """The patch as a PNG that is tagged sRGB and carries its printed size."""
        dpi = self.image.width / self.size_mm * MM_PER_INCH
        buffer = io.BytesIO()
        self.image.save(buffer, "PNG", dpi=(dpi, dpi), icc_profile=srgb_profile(), compress_level=3)
        return buffer.getvalue()

    def save(self, path: StrPath) -> Path:
        return write_atomically(path, self.png())


def load_shape(shape: StrPath) -> Image.Image:
    """The mask of "circle", "square" or a picture file, as a greyscale image in which white is sticker.

    A file's alpha is the mask if it has any. Otherwise the mask is its light parts, or its dark parts where a
    dark shape is drawn on a light ground.
    """
    if shape == "square":
        return Image.new("L", (8, 8), 255)
    if shape == "circle":
        disc = Image.new("L", (2048, 2048))
        ImageDraw.Draw(disc).ellipse((0, 0, 2047, 2047), fill=255)
        return disc
    if not Path(shape).is_file():
        raise InputError(f"The shape {str(shape)!r} is not circle, square or a picture file. Check the spelling.")
    image = open_image(shape).convert("RGBA")
    mask = image.getchannel("A")
    if np.asarray(mask).min() == 255:
        mask = image.convert("L")
        light = np.asarray(mask) >= 128
        if not light.all() and all(edge.all() for edge in (light[0], light[-1], light[:, 0], light[:, -1])):
            mask = ImageOps.invert(mask)
    image.putalpha(mask.point(lambda value: 255 * (value >= 128)))
    return _trimmed(image, shape).getchannel("A")


def _trimmed(image: Image.Image, path: StrPath) -> Image.Image:
    box = image.getbbox()
    if box is None:
        raise InputError(f"{path} is empty. Make the sticker's area opaque, or white on black.")
    image = image.crop(box)
    if max(image.size) > MAX_ASPECT * min(image.size):
        raise InputError(f"{path} is more than {MAX_ASPECT} times as long as it is wide. Use a stouter shape.")
    return image
