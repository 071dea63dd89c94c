"""From the user's words, such as `jpeg:60`, to defences."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from patchgen.defences.cropping import RandomCrop
from patchgen.defences.detecting import Detecting
from patchgen.defences.gradient_smoothing import GradientSmoothing
from patchgen.defences.masking import DoubleMasking
from patchgen.defences.smoothing import Smoothing
from patchgen.defences.squeezing import BitDepth, Blur, Jpeg
from patchgen.errors import InputError
from patchgen.models.defence import Defence
from patchgen.models.model import Model


@dataclass(frozen=True)
class Choice:
    make: Callable[[float], Defence]
    meaning: str
    default: float
    least: float
    most: float


DEFENCES = {
    "jpeg": Choice(Jpeg, "a quality", 50, 1, 100),
    "blur": Choice(Blur, "a deviation in pixels", 1, 0.1, 10),
    "bits": Choice(BitDepth, "a number of bits", 4, 1, 7),
    "resize": Choice(RandomCrop, "the least share of each side that is kept", 0.8, 0.2, 1),
    "lgs": Choice(GradientSmoothing, "a strength", 2.3, 0.1, 10),
    "smoothing": Choice(Smoothing, "the noise's deviation", 0.12, 0.001, 2),
    "patchcleanser": Choice(DoubleMasking, "the share of the frame's side that a patch may span", 0.15, 0.01, 0.6),
}


def defend(model: Model, *specs: str) -> Model:
    """The model behind these defences, each as `--defence` takes it."""
    return model.defended(*choose_defences(*specs))


def choose_defences(*specs: str) -> list[Defence]:
    """Each spec is `detect:FILE`, or one or more of `NAME` and `NAME:VALUE` with plus signs between them."""
    return [_choose(part.strip()) for spec in specs for part in ([spec] if spec[:7] == "detect:" else spec.split("+"))]


def _choose(spec: str) -> Defence:
    name, _, value = spec.partition(":")
    if name == "detect" and value:
        return Detecting.load(Path(value))
    if name in ("detect", "retrain"):
        use = "--defence detect:RUN/alarm.json" if name == "detect" else "--model SPEC@RUN/hardened.safetensors"
        raise InputError(f"Run `patchgen harden --defence {name}` first, on its own. Then give {use}.")
    if (choice := DEFENCES.get(name)) is None:
        raise InputError(f"There is no defence called {name!r}. Give {', '.join(DEFENCES)} or detect:FILE.")
    try:
        if choice.least <= (number := float(value or choice.default)) <= choice.most:
            return choice.make(number)
    except ValueError:
        pass
    raise InputError(f"The defence {spec!r} needs {choice.meaning}, from {choice.least:g} to {choice.most:g}.")
