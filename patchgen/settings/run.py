"""The settings of `train` and `evaluate`. Each is a TOML key and a flag of the same name."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from patchgen.settings.fields import Settings, Texts
from patchgen.settings.model import ModelOptions
from patchgen.settings.situation import Situation

Seconds = Annotated[float, Field(gt=0, le=1e7)] | None
Steps = Annotated[int, Field(ge=1, le=10**9)] | None


class Subject(ModelOptions):
    """The models under test and the attack's goal."""

    model: Annotated[Texts, Field(min_length=1)] = ("timm:resnet18.tv_in1k",)
    """timm:NAME, torchvision:NAME, hf:REPO, FILE.onnx, FILE.pt2 or FILE.py:FUNCTION. End it in @FILE for your own
    weights. Repeat it for several models."""
    defence: Texts = ()
    """A defence in front of the model, such as jpeg:50. Repeat it for several in a row."""
    target: str | StrictInt | None = None
    """The class that the model should be made to say, as a label or a 0-based index. For an embedder, a picture."""
    untargeted: bool = False
    """Aim for any wrong answer, a missed object or a lost match, in place of a target."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seed of all that is drawn at random."""


class Access(Settings):
    """What the attacker has, if not the model itself."""

    surrogate: Texts = ()
    """A model to attack in place of yours, which is then only scored. Repeat it for several."""
    queries: Annotated[int, Field(ge=10, le=10**7)] | None = None
    """Treat the model as a black box: attack a substitute trained on this many of its answers."""
    answers: Literal["labels", "scores"] = "labels"
    """What the black box tells: labels or scores."""


class Scenery(Settings):
    photos: Path | None = None
    """A folder of your scenes, or a video of them. Default: built-in scenes."""
    test_photos: Path | None = None
    """Scenes for scoring. Default: a part of the photos is held out from training."""
    held_out: Annotated[float, Field(gt=0, lt=1)] | None = None
    """That part, as a share. Default: a third."""


class EvaluateSettings(Scenery, Situation, Subject):
    @property
    def situation(self) -> Situation:
        return Situation(**self.only(Situation))


class Budget(Settings):
    seconds: Seconds = None
    """Wall-clock budget for the optimisation. Default: until the loss levels off."""
    steps: Steps = None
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


class TrainSettings(Budget, Access, EvaluateSettings):
    shape: str = "circle"
    """circle, square, or a picture whose alpha or white area is the sticker."""

    @property
    def budget(self) -> Budget:
        return Budget(**self.only(Budget))
