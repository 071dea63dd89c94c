"""Training and scoring on objects in memory, with no run folder."""

from collections.abc import Sequence
from typing import Any

from patchgen.attacks.training import Training
from patchgen.evaluation.simulate import LEAST_VIEWS, Simulation
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath
from patchgen.goals.choose import Wish, choose_goal
from patchgen.models.devices import placed
from patchgen.models.model import Model
from patchgen.patch import Patch, load_shape
from patchgen.photos.photos import Photos
from patchgen.settings.config import overlay
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

Models = Model | Sequence[Model]


def train(
    model: Models,
    photos: Photos | None = None,
    *,
    target: str | int | None = None,
    untargeted: bool = False,
    shape: StrPath = "circle",
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    **situation: Any,
) -> Patch:
    """Train a patch on `photos`, or on the built-in scenes.

    The other keywords are a config's: `conditions`, `size`, `distance_m`, `cover`, `objects`, `object_class`,
    `size_mm`, `fov_deg`, `frame`, `printer` and `world`.
    """
    models, setting = _placed(model, device), Situation.checked(situation)
    scenes = Photos.builtin().split()[0] if photos is None else photos
    wish = Wish(target, untargeted, bool(setting.cover), lambda: scenes)
    training = Training(
        models,
        [choose_goal(each, wish) for each in models],
        scenes,
        situation=setting,
        mask=load_shape(shape),
        budget=Budget.checked({"seconds": seconds, "steps": steps}),
        seed=seed,
    )
    for _ in training:
        pass
    return training.patch()


def evaluate(
    patch: Patch,
    model: Models,
    photos: Photos | None = None,
    *,
    target: str | int | None = None,
    untargeted: bool = False,
    views: int = LEAST_VIEWS,
    seed: int = 0,
    device: str = "auto",
    **situation: Any,
) -> Trials:
    """Score a patch in simulation, in at least `views` views. Scenes that it was trained on are left out.

    The goal and the situation are those that it was trained for, except where they are given here.
    """
    base = patch.purpose.situation.model_dump(exclude_none=True) if patch.purpose else {"size_mm": patch.size_mm}
    setting = Situation.checked(overlay(base, situation))
    scenes = (Photos.builtin().split()[1] if photos is None else photos).checked()
    trials, wish = (
        Trials(),
        Wish.of(patch.purpose, target, untargeted, on_object=bool(setting.cover), photos=lambda: scenes),
    )
    for each in _placed(model, device):
        trials.rows += Simulation(patch, each, scenes, choose_goal(each, wish), setting, seed=seed, views=views).run()
    return trials


def _placed(model: Models, device: str) -> list[Model]:
    return placed([model] if isinstance(model, Model) else model, device)
