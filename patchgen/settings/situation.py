"""The physical situation that a patch is trained for or scored in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from patchgen.settings.conditions import PRESETS, Conditions, PresetName
from patchgen.settings.fields import Pixels, Range, Settings, within

DEFAULT_SIZE = (0.3, 0.5)
SIZE_LIMITS = (0.02, 1.0)
SIZE_KEYS = ("size", "distance_m", "cover")


class Situation(Settings):
    """Conditions, size and camera."""

    conditions: PresetName = "printed"
    """printed (indoors), outdoor (harsher), or digital (only position, size and roll)."""
    size: Annotated[Range, within(*SIZE_LIMITS)] | None = None
    """Patch width as a share of the shorter side of what the model sees, as LOW:HIGH. Default 0.3:0.5."""
    distance_m: Annotated[Range, within(0.01, 1000)] | None = None
    """Distances from the camera in metres, as NEAR:FAR, in place of size."""
    cover: Annotated[Range, within(0.005, 1)] | None = None
    """Lay the sticker on an object, in place of size: the share of its box that the sticker's own box covers."""
    objects: Annotated[Literal["model"] | Path | None, Field(union_mode="left_to_right")] = None
    """A folder of YOLO labels, a COCO file, or "model". Default: YOLO labels if there are any, else the model."""
    object_class: str | None = None
    """The only class of object that carries the sticker. Default: any."""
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

    def varied(self, world: Mapping[str, Any] | None = None, **values: Any) -> Situation:
        """This situation with other ranges and values. One way of giving the size replaces the others."""
        unset = dict.fromkeys(SIZE_KEYS) if values.keys() & SIZE_KEYS else {}
        if unset and not values.get("cover"):
            unset["object_class"] = None
        return Situation.checked(self.only(Situation) | unset | values | {"world": self.world | dict(world or {})})

    @model_validator(mode="after")
    def _check_situation(self) -> Self:
        if len(given := [f"`{key}`" for key in SIZE_KEYS if getattr(self, key)]) > 1:
            raise ValueError(f"{given[0]} and {given[1]} both set how large the patch looks. Give only one.")
        if self.object_class and not self.cover:
            raise ValueError("`object_class` is for a sticker on an object. Give `cover` too, such as 0.1:0.2.")
        _ = self.ranges
        return self
