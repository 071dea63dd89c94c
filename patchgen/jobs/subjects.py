"""From settings to the models under test, and to those that the attacker has."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from patchgen.defences.choose import choose_defences
from patchgen.errors import InputError
from patchgen.goals.choose import Wish, choose_goal, threshold_key, thresholds_of
from patchgen.goals.goal import Goal
from patchgen.hardening.substitute import Substitute
from patchgen.listener import Listener
from patchgen.models.class_names import read_class_names
from patchgen.models.devices import placed
from patchgen.models.labels import find_class, matching_classes, short_name
from patchgen.models.load import load_model
from patchgen.models.model import Model
from patchgen.photos.photos import Photos
from patchgen.settings.model import ModelOptions
from patchgen.settings.run import Access, Subject
from patchgen.settings.spec import Spec

BACKBONE_LIKENESS = 0.5
"""A backbone that stands in for another kind of model has no threshold. This one only draws its training curve."""


@dataclass(frozen=True)
class Side:
    """Some models, each with its goal."""

    models: list[Model]
    goals: list[Goal]

    @classmethod
    def of(cls, models: Sequence[Model], wish: Wish, like: Model | None = None) -> Side:
        """With `like`, the wish is about that model, and is put into each other model's terms."""
        return cls(list(models), [choose_goal(each, _translated(wish, like or each, each)) for each in models])

    def __iter__(self) -> Iterator[tuple[Model, Goal]]:
        return zip(self.models, self.goals, strict=True)

    @property
    def thresholds(self) -> dict[str, float]:
        return thresholds_of(self)

    @property
    def name(self) -> str:
        return " and ".join(model.name for model in self.models)


def wish_of(
    settings: Subject, photos: Callable[[], Photos] | None = None, thresholds: Mapping[str, float] | None = None
) -> Wish:
    return Wish(settings.target, settings.untargeted, bool(getattr(settings, "cover", None)), photos, thresholds or {})


def load_models[Settings: Subject](
    settings: Settings, listener: Listener, *, defended: bool = True
) -> tuple[Settings, list[Model]]:
    """The settings come back too, since class folders can supply labels that a model lacks."""
    options, defences = settings.only(ModelOptions), choose_defences(*settings.defence * defended)
    models = [load_model(spec, **options).defended(*defences) for spec in dict.fromkeys(settings.model)]
    models = placed(models, settings.device, listener)
    if len({model.name for model in models}) < len(models):
        raise InputError("Two of the models have one name. Give their files different names.")
    folder = getattr(settings, "photos", None)
    unnamed = all(model.kind == "classifier" and model.options.get("labels") is None for model in models)
    if unnamed and folder and folder.is_dir() and any(each.is_dir() for each in folder.iterdir()):
        try:
            names = tuple(read_class_names(folder))
        except InputError:
            names = ()
        if not all(map(str.isdecimal, names)) and all(len(model.labels) == len(names) for model in models):
            settings = settings.model_copy(update={"labels": names})
            for model in models:
                model.labels = model.options["labels"] = names
    return settings, models


def load_others(specs: Iterable[str], settings: Subject, listener: Listener, **options: str) -> list[Model]:
    """The model settings reach one only if it brings no labels and preprocessing of its own."""
    own = settings.only(ModelOptions)
    models = [load_model(spec, **(own if Spec.parse(spec).is_bare else {}) | options) for spec in dict.fromkeys(specs)]
    return placed(models, settings.device, listener)


def attacking_side(
    subject: Subject, access: Access, victims: Side, wish: Wish, frames: Callable[[], Tensor], listener: Listener
) -> Side:
    """What the attack follows the gradient of. `frames` gives the first model's training pictures."""
    victim, surrogates = victims.models[0], load_others(access.surrogate, subject, listener)
    if access.queries:
        if len(victims.models) > 1 or len(surrogates) > 1:
            raise InputError("--queries takes one model, and at most one --surrogate for its substitute to start from.")
        start = surrogates[0] if surrogates else None
        substitute = Substitute(
            victim, frames(), queries=access.queries, answers=access.answers, start=start, seed=subject.seed
        )
        for done in substitute:
            listener.progress("Training a substitute", done, f"{substitute.queries:,} queries")
        return Side.of([substitute.model], wish)
    if surrogates:
        known = [each.defended(*victim.defences) if each.kind == victim.kind else each for each in surrogates]
        return Side.of(known, wish, victim)
    if blind := next((spec for spec in subject.model if Spec.parse(spec).source == "onnx"), None):
        raise InputError(
            f"{Spec.parse(blind).title} can be scored but gives no gradient. Give --surrogate with its PyTorch form "
            "or a similar model, or --queries 2000 to train a substitute for it."
        )
    return victims


def _translated(wish: Wish, model: Model, other: Model) -> Wish:
    if other.kind == "embedder" and model.kind != "embedder":
        if wish.target is not None:
            raise InputError(f"{other.name} has no classes, so it can serve only an untargeted attack.")
        return replace(wish, thresholds={threshold_key(other): BACKBONE_LIKENESS})
    if wish.target is None or other.labels == model.labels:
        return wish
    found = matching_classes(other.labels, short_name(model.labels[find_class(model.labels, wish.target)]))
    if len(found) != 1 and len(other.labels) != len(model.labels):
        raise InputError(f"{other.name} has no class like {wish.target!r}. Give --untargeted, or another model.")
    return replace(wish, target=found[0] if len(found) == 1 else find_class(model.labels, wish.target))
