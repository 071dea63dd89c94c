"""The physical situation that a patch is trained for or scored in."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from patchgen.settings.conditions import PRESETS, Conditions, PresetName
from patchgen.settings.fields import Pixels, Range, Settings, within

DEFAULT_SIZE = (0.3, 0.5)
SIZE_LIMITS = (0.02, 1.0)


class Situation(Settings):
    """Conditions, size and camera."""

    conditions: PresetName = "printed"
    """printed (indoors), outdoor (harsher), or digital (only position, size and roll)."""
    size: Annotated[Range, within(*SIZE_LIMITS)] | None = None
    """Patch width as a share of the shorter side of what the model sees, as LOW:HIGH. Default 0.3:0.5."""
    distance_m: Annotated[Range, within(0.01, 1000)] | None = None
    """Distances from the camera in metres, as NEAR:FAR, in place of size."""
    size_mm: Annotated[float, Field(ge=5, le=3000)] = 120
    """Printed width in millimetres."""
    fov_deg: Annotated[float, Field(ge=1, le=170)] = 70
    """The camera's horizontal field of view in degrees."""
    frame: Pixels = (1280, 720)
    """The camera's pixels, as WIDTHxHEIGHT."""
    printer: Path | None = None
    """A profile from `patchgen calibrate`, or an ICC profile. Default: a spread of office printers."""
    world: dict[str, Any] = Field(default_factory=dict)
    """Ranges that replace the preset's."""

    @property
    def ranges(self) -> Conditions:
        """The preset with the user's own ranges laid over it."""
        return Conditions.checked(PRESETS[self.conditions] | self.world)

    @model_validator(mode="after")
    def _check_situation(self) -> Self:
        if self.size and self.distance_m:
            raise ValueError("`size` and `distance_m` both set how large the patch looks. Give only one.")
        _ = self.ranges
        return self
