"""The settings of `camera`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from patchgen.settings.fields import Pixels, Settings


def _as_box(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or len(parts) != 4:
        raise ValueError("give LEFT,TOP,WIDTH,HEIGHT in pixels")
    return parts


Region = Annotated[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt], BeforeValidator(_as_box)]


class CameraSettings(Settings):
    frame: Pixels | None = None
    """Capture size to ask a camera for, as WIDTHxHEIGHT. Default: the size that the patch was trained for."""
    exposure: float | None = None
    """Manual exposure to ask a camera for, in its driver's units."""
    white_balance_k: Annotated[float, Field(ge=1000, le=20000)] | None = None
    """Manual white balance to ask a camera for, in kelvin."""
    roi: Region | None = None
    """The part of the frame that goes to the model, as LEFT,TOP,WIDTH,HEIGHT in pixels."""
    fov_deg: Annotated[float, Field(ge=1, le=170)] | None = None
    """The camera's horizontal field of view. Default: as calibration estimated it, or else as training assumed it."""
    size_mm: Annotated[float, Field(ge=5, le=3000)] | None = None
    """The patch's width on the printed card. Default: that of the run's cards.pdf."""
    label: str | None = None
    """The scene's true class, as a label or an index."""
    arm: Literal["patch", "control", "clean"] | None = None
    """What is shown when no markers say: patch (the default), control or clean."""
    guided: bool = False
    """Ask for takes of the clean scene, the control card and the patch card, in shuffled blocks."""
    blocks: Annotated[int, Field(ge=1, le=100)] = 5
    """Blocks of three takes in a guided session."""
    take_seconds: Annotated[float, Field(gt=0, le=3600)] = 4
    """Length of a guided take."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The system under test acts on a frame only at this confidence or more..."""
    k: Annotated[int, Field(ge=1, le=10000)] = 3
    """...in k..."""
    n: Annotated[int, Field(ge=1, le=10000)] = 5
    """...of the last n frames."""
    seconds: Annotated[float, Field(gt=0)] | None = None
    """End the session after this long."""
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = 10
    """How long to wait for a camera or stream to give a frame."""
    window: bool = True
    """Show a window, if there is a display."""
    record: Path | None = None
    """Write the annotated video to this .mp4 file."""
    record_raw: Path | None = None
    """Write the scored frames losslessly to this .mkv file, which replays to the same verdicts."""

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if self.k > self.n:
            raise ValueError(f"`k` ({self.k}) cannot be more than `n` ({self.n}). Raise n or lower k.")
        return self
