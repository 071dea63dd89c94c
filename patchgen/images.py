"""Decoding picture files as a photo viewer shows them: upright, 8-bit sRGB."""

import functools
import importlib.util
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from patchgen.errors import InputError
from patchgen.files import HEIF_SUFFIXES, StrPath

MAX_PIXELS = 150_000_000


def open_image(path: StrPath, *, at_least_px: int | None = None) -> Image.Image:
    """The picture in `path` as RGB, or as RGBA if it has transparency.

    With `at_least_px`, a large JPEG is decoded at a reduced size whose shorter side is no less than that.
    """
    path = Path(path)
    if path.suffix.lower() in HEIF_SUFFIXES:
        _enable_heif(path)
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least_px:
                image.draft(None, (at_least_px, at_least_px))
            return _to_srgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels. Save a smaller copy.") from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable picture ({error}). Save it again as JPEG or PNG.") from error


def open_opaque(path: StrPath, *, at_least_px: int | None = None) -> Image.Image:
    """As `open_image`, with any transparency laid over white."""
    image = open_image(path, at_least_px=at_least_px)
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


@functools.cache
def srgb_profile() -> bytes:
    """An sRGB ICC profile with its creation date blanked, so that equal pictures give equal files."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:24] + bytes(12) + profile[36:]


def _enable_heif(path: Path) -> None:
    if importlib.util.find_spec("pillow_heif") is None:
        raise InputError(f"{path} is HEIC. Install patchgen's `heic` extra (pip install pillow-heif), or save as JPEG.")
    importlib.import_module("pillow_heif").register_heif_opener()


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in {"RGB", "CMYK", "L"}:
        image = image.convert("L" if image.mode in {"1", "LA"} else "RGB")
    transform = _transform(profile, image.mode) if profile and profile != srgb_profile() else None
    image = transform.apply(image) if transform else image.convert("RGB")
    if alpha is not None:
        image.putalpha(alpha)
    return image


@functools.lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError, OSError:
        return None  # Viewers, too, ignore a profile that is broken or is for another colour space.
