"""What a user can say of their model. Each key replaces what the model's own files say."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from patchgen.settings.fields import Settings, as_list

Side = Annotated[int, Field(ge=8, le=4096)]


def _as_channels(value: Any) -> Any:
    if len(values := as_list(value)) not in {1, 3}:
        raise ValueError("give one number, or one for each of three channels")
    return values


def _as_size(value: Any) -> Any:
    sides = value.lower().split("x")[::-1] if isinstance(value, str) else as_list(value)
    if len(sides) not in {1, 2}:
        raise ValueError('give one side, "WIDTHxHEIGHT" or [height, width]')
    return sides[0], sides[-1]


class ModelOptions(Settings):
    kind: Literal["classifier", "detector", "embedder"] | None = None
    """classifier, detector or embedder, where the spec does not tell."""
    labels: Path | tuple[str, ...] | None = None
    """The classes in the model's order: a text, CSV, JSON or YAML file, or a folder of class folders."""
    mean: Annotated[tuple[float, ...], BeforeValidator(_as_channels)] | None = None
    """Taken from values of 0 to 1: one number, or three with commas. Above 1, it and std are on the scale of 255."""
    std: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_as_channels)] | None = None
    """What values are then divided by."""
    input_size: Annotated[tuple[Side, Side], BeforeValidator(_as_size)] | None = None
    """The model's input in pixels: one side, or WIDTHxHEIGHT."""
    channels: Literal["rgb", "bgr", "grey"] | None = None
    """rgb, bgr or grey."""
    resize: Literal["crop", "squash", "pad"] | None = None
    """How a picture of other proportions is fitted: crop, squash or pad."""
    crop: Annotated[float, Field(ge=0.1, le=1)] | None = None
    """Share of the resized picture's side that the centre crop keeps."""
    interpolation: Literal["bilinear", "bicubic"] | None = None
    """bilinear or bicubic."""
    outputs: Literal["logits", "probabilities"] | None = None
    """logits or probabilities, where the outputs do not tell."""
    score_threshold: Annotated[float, Field(gt=-1, lt=1)] | None = None
    """The score at which a detector detects (default 0.5), or the cosine at which two embeddings match."""
    false_match_rate: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """Share of clean pairs of different items that match, which sets an embedder's threshold. Default 0.01."""

    def given(self) -> dict[str, Any]:
        """As a model's keywords."""
        values = {key: value for key, value in self.only(ModelOptions).items() if value is not None}
        if self.mean and max(self.mean) > 1:
            values |= {key: [value / 255 for value in values.get(key, [1])] for key in ("mean", "std")}
        return values
