"""The settings of `train` and `evaluate`. Each is a TOML key and a flag of the same name."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from patchgen.settings.fields import Settings
from patchgen.settings.situation import Situation

Specs = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]


class Subject(Settings):
    """The models under test and the attack's goal."""

    model: Specs = ("timm:resnet18.tv_in1k",)
    """timm:NAME, torchvision:NAME or FILE.py:FUNCTION. Repeat it for several models."""
    target: str | StrictInt | None = None
    """The class that the patch should make the model say: a label or a 0-based index."""
    untargeted: bool = False
    """Aim for any wrong answer, in place of a target."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seed of all that is drawn at random."""


class EvaluateSettings(Situation, Subject):
    photos: Path | None = None
    """A folder of your scenes, or a video of them. Default: built-in scenes."""
    test_photos: Path | None = None
    """Scenes for scoring. Default: a third of the photos is held out from training."""

    @property
    def situation(self) -> Situation:
        return Situation(**self.only(Situation))

    def only(self, group: type[Settings]) -> dict[str, Any]:
        return {key: getattr(self, key) for key in group.model_fields}


class Budget(Settings):
    seconds: Annotated[float, Field(gt=0, le=1e7)] | None = None
    """Wall-clock budget for the optimisation. Default: until the loss levels off."""
    steps: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """A number of steps in place of seconds. On the CPU, one seed and one count give one patch."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.seconds and self.steps:
            raise ValueError("`seconds` and `steps` both set the budget. Give only one.")
        return self

    def __str__(self) -> str:
        if self.seconds:
            return f"{self.seconds:g} s"
        return f"{self.steps:,} steps" if self.steps else "until the loss levels off"


class TrainSettings(Budget, EvaluateSettings):
    shape: str = "circle"
    """circle, square, or a picture whose alpha or white area is the sticker."""

    @property
    def budget(self) -> Budget:
        return Budget(**self.only(Budget))
