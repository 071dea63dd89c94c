"""From the user's words to a goal for one model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from patchgen.errors import InputError
from patchgen.goals.classifying import Targeted, Untargeted
from patchgen.goals.detecting import Conjure, Hide
from patchgen.goals.goal import Goal
from patchgen.goals.matching import Away, Towards, threshold_on
from patchgen.models.detector import Detector
from patchgen.models.embedder import Embedder
from patchgen.models.labels import short_name
from patchgen.models.model import Model
from patchgen.patch import Purpose
from patchgen.photos.photos import Photos


@dataclass(frozen=True)
class Wish:
    """What the user wants, whatever the model."""

    target: str | int | None = None
    untargeted: bool = False
    on_object: bool = False
    photos: Callable[[], Photos] | None = None
    """Gives clean scenes, on which to set an embedder's threshold."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Those that were set earlier, by `threshold_key`."""

    @classmethod
    def of(cls, purpose: Purpose | None, target: str | int | None, untargeted: bool, **others: Any) -> Wish:
        """With neither a target nor `untargeted`, it is the wish that a patch was trained for."""
        if purpose is None:
            return cls(target, untargeted, **others)
        if target is None and not untargeted:
            target, untargeted = purpose.target, purpose.target is None
        known: dict[str, Any] = {"on_object": bool(purpose.situation.cover), "thresholds": purpose.thresholds}
        return cls(target, untargeted, **known | others)


def choose_goal(model: Model, wish: Wish) -> Goal:
    if wish.untargeted and wish.target is not None:
        raise InputError("A run is either targeted or untargeted. Give --target or --untargeted, not both.")
    if not wish.untargeted and wish.target is None:
        examples = ", ".join(short_name(label) for label in model.labels[:5])
        target = f"a label ({examples}, ...) or an index" if examples else "a picture"
        raise InputError(f"No goal was given. Give --target with {target}, or --untargeted.")
    return GOALS[model.kind](model, wish)


def threshold_key(model: Model) -> str:
    return f"{model.name} at {getattr(model, 'false_match_rate', None)}"


def thresholds_of(pairs: Iterable[tuple[Model, Goal]]) -> dict[str, float]:
    """As `Wish.thresholds` takes them."""
    return {threshold_key(model): goal.threshold for model, goal in pairs if goal.threshold is not None}


def _classifying(model: Model, wish: Wish) -> Goal:
    return Untargeted(model) if wish.target is None else Targeted(model, wish.target)


def _detecting(model: Detector, wish: Wish) -> Goal:
    if wish.target is None:
        return Hide(model, on_object=wish.on_object)
    return Conjure(model, wish.target, on_object=wish.on_object)


def _matching(model: Embedder, wish: Wish) -> Goal:
    threshold = wish.thresholds.get(threshold_key(model)) if model.threshold is None else model.threshold
    if threshold is None:
        if wish.photos is None:
            raise InputError(f"{model.name} has no threshold for a match. Give it a score_threshold.")
        threshold = threshold_on(wish.photos(), model)
    return Away(threshold) if wish.target is None else Towards(model, str(wish.target), threshold)


GOALS: dict[str, Callable[[Any, Wish], Goal]] = {
    "classifier": _classifying,
    "detector": _detecting,
    "embedder": _matching,
}
"""For each kind of model."""
