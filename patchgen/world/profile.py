"""A known printer: a small colour table, measured from a chart or read from an ICC profile."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms
from pydantic import Field, ValidationError, model_validator
from torch import Tensor
from torch.nn.functional import grid_sample

from patchgen.errors import InputError
from patchgen.files import read_text
from patchgen.settings.fields import Settings
from patchgen.world.printer import onto_paper, saturation_matrices, tone_columns
from patchgen.world.views import Views

MAX_BYTES = 20_000_000
ICC_LEVELS = 18
SPREAD = 0.4
"""A known printer still drifts. It keeps this share of an unknown one's spread in tone, saturation and black."""
Share = Annotated[float, Field(ge=0, le=1)]


class Profile(Settings):
    """Data only. The file is this record as JSON."""

    format: Literal[1] = 1
    levels: Annotated[int, Field(ge=2, le=33)]
    table: list[tuple[Share, Share, Share]]
    """How each colour of a `levels`-cubed lattice, blue changing fastest, is seen: sRGB, with bare paper as white."""
    error_ciede2000: float | None = None
    """Mean error on swatches that were left out of the fit."""
    fov_deg: Annotated[float, Field(gt=0, lt=180)] | None = None
    """The camera's horizontal field of view, if the chart was seen obliquely enough to tell."""

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if len(self.table) != self.levels**3:
            raise ValueError("the table's length is not the cube of its levels")
        return self

    @classmethod
    def load(cls, path: Path) -> Profile:
        """Read a profile from `patchgen calibrate`, or an RGB or CMYK ICC profile."""
        if path.suffix.lower() in {".icc", ".icm"}:
            return _from_icc(path)
        try:
            return cls.model_validate_json(read_text(path, max_bytes=MAX_BYTES))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{path} is not a printer profile that this patchgen can read ({'.'.join(map(str, problem['loc']))} "
                f"{problem['msg']}). Give a file from `patchgen calibrate` or an .icc file, or upgrade patchgen."
            ) from None

    def volume(self) -> Tensor:
        return torch.tensor(self.table).T.reshape(1, 3, self.levels, self.levels, self.levels)


def lattice(levels: int) -> NDArray[np.float64]:
    """(levels cubed, 3), from 0 to 1, in the order of a profile's table."""
    return np.indices((levels,) * 3).reshape(3, -1).T / (levels - 1)


def look_up(volume: Tensor, rgb: Tensor) -> Tensor:
    """Interpolate a profile's `volume` at sRGB colours (1, 3, pixels)."""
    grid = (2 * rgb.flip(1) - 1).mT[:, None, None]
    return grid_sample(volume, grid, padding_mode="border", align_corners=True)[:, :, 0, 0]


class ProfiledPrinter:
    def __init__(self, profile: Profile, device: torch.device) -> None:
        self._volume = profile.volume().to(device)

    def palette(self, unit: Tensor) -> Tensor:
        return unit

    def setup(self, views: Views) -> Tensor:
        gamma, saturation = (1 + SPREAD * (value - 1) for value in (views.print_gamma, views.print_saturation))
        tone = tone_columns(gamma, SPREAD * views.ink_black, views.paper_white)
        return torch.cat([saturation_matrices(saturation), tone], 2)

    def print(self, rgb: Tensor, setup: Tensor) -> Tensor:
        saturate, tone = setup.split(3, 2)
        return onto_paper(saturate @ look_up(self._volume, rgb.flatten(2)), tone).unflatten(2, rgb.shape[2:])


def _from_icc(path: Path) -> Profile:
    colours = Image.fromarray((lattice(ICC_LEVELS) * 255).round().astype(np.uint8)[None])
    srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    try:
        press = ImageCms.getOpenProfile(str(path))
        mode = press.profile.xcolor_space.strip()
        if mode not in {"RGB", "CMYK"}:
            raise InputError(f"{path} is a {mode} profile. Give your printer's RGB or CMYK profile.")
        inks = ImageCms.buildTransform(srgb, press, "RGB", mode, intent).apply(colours)
        proof = ImageCms.buildTransform(press, srgb, mode, "RGB", intent).apply(inks)
    except ImageCms.PyCMSError as error:
        raise InputError(
            f"{path} is not a usable ICC output profile ({error}). Check the path and the file."
        ) from error
    return Profile(levels=ICC_LEVELS, table=(np.asarray(proof)[0] / 255).tolist())
