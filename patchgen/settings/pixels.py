"""The settings of `perturb` and `harden`."""

from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from patchgen.settings.fields import Settings, Texts, as_list
from patchgen.settings.run import Access, Scenery, Seconds, Subject, TrainSettings

DEFAULT_EPSILONS = {"linf": (1 / 255, 2 / 255, 4 / 255, 8 / 255), "l2": (0.5, 1.0, 2.0, 4.0)}
DEFAULT_DEFENCES = {
    "patch": ("jpeg", "blur", "bits", "resize", "lgs", "detect"),
    "pgd": ("jpeg", "blur", "bits", "resize", "detect"),
}
DEFAULT_SECONDS = 25


def _as_number(value: Any) -> Any:
    try:
        return float(Fraction(*map(int, value.split("/")))) if isinstance(value, str) and "/" in value else value
    except ValueError, TypeError, ZeroDivisionError:
        raise ValueError("give a number, or a fraction such as 8/255") from None


Epsilon = Annotated[float, BeforeValidator(_as_number), Field(ge=0, le=1000)]


class PixelBudget(Settings):
    norm: Literal["linf", "l2"] = "linf"
    """linf bounds each pixel's change, and l2 the length of the whole change."""
    pgd_steps: Annotated[int, Field(ge=1, le=100_000)] = 20
    """Steps of PGD."""
    restarts: Annotated[int, Field(ge=1, le=1000)] = 1
    """Random starts of PGD."""
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Passes over the photos when weights are trained. Default: 1 for a lab network, and 6 for retraining."""

    def check_scale(self, *epsilons: float) -> None:
        if self.norm == "linf" and any(0 < each < 1 / 255 - 1e-6 or each > 1 for each in epsilons):
            raise ValueError(
                "Under linf, `epsilon` runs from 1/255, one level of a saved pixel, to 1. Write 8 as 8/255."
            )


class PerturbSettings(PixelBudget, Access, Scenery, Subject):
    attack: Annotated[tuple[Literal["fgsm", "pgd"], ...], BeforeValidator(as_list), Field(min_length=1)] = (
        "fgsm",
        "pgd",
    )
    """fgsm, pgd, or both with a comma between them. Random noise is always added as the control."""
    epsilon: Annotated[tuple[Epsilon, ...], BeforeValidator(as_list), Field(max_length=100)] = ()
    """Sizes of the change, from 0 to 1, with commas between them. Default: 1/255 to 8/255; for l2, 0.5 to 4."""
    images: Annotated[int, Field(ge=1, le=20_000)] = 200
    """The most pictures to attack."""

    def model_post_init(self, _: Any) -> None:
        self.check_scale(*self.epsilon)

    @property
    def epsilons(self) -> list[float]:
        return sorted({0.0, *(self.epsilon or DEFAULT_EPSILONS[self.norm])})


class HardenSettings(PixelBudget, TrainSettings):
    attack: Literal["patch", "pgd"] = "patch"
    """What to defend against: patch or pgd."""
    defence: Texts = ()
    """A row of the table. Repeat it for several. Default: every preprocessing defence, and detect."""
    seconds: Seconds = None
    """Wall-clock budget for each patch. Default: 25."""
    patch: Texts = ()
    """An earlier run or a patch picture. The first is the old attack, and retrain trains on all of them."""
    epsilon: Epsilon | None = None
    """The size of PGD's change, on a scale of 0 to 1. Default: 4/255; for l2, 2."""
    images: Annotated[int, Field(ge=2, le=20_000)] = 100
    """The most held-out pictures to score on."""
    certify: Annotated[int, Field(ge=2, le=20_000)] = 20
    """Pictures to certify, for smoothing and patchcleanser."""
    samples: Annotated[int, Field(ge=16, le=10**7)] = 200
    """Noise samples behind each smoothing certificate. More can prove a larger radius."""
    step_size: Annotated[float, Field(gt=0, le=1)] | None = None
    """Adam's step for retrain. Default: 0.002 for a lab network, and 0.00002 for a trained one."""

    def model_post_init(self, _: Any) -> None:
        self.check_scale(self.epsilon or 0)

    @property
    def radius(self) -> float:
        return self.epsilon or DEFAULT_EPSILONS[self.norm][2]
