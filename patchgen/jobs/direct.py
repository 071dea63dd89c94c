"""Training and scoring on objects in memory, with no run folder."""

from collections.abc import Sequence
from typing import Any

from patchgen.attacks.training import Training
from patchgen.evaluation.simulate import LEAST_VIEWS, Simulation
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath
from patchgen.goals.choose import choose_goal
from patchgen.models.classifier import Classifier
from patchgen.models.devices import choose_device
from patchgen.patch import Patch, load_shape
from patchgen.photos.photos import Photos
from patchgen.settings.config import overlay
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

Models = Classifier | Sequence[Classifier]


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

    The other keywords are a config's: `conditions`, `size`, `distance_m`, `size_mm`, `fov_deg`, `frame`, `printer`
    and `world`.
    """
    models = _placed(model, device)
    training = Training(
        models,
        [choose_goal(each, target, untargeted=untargeted) for each in models],
        Photos.builtin().split()[0] if photos is None else photos,
        situation=Situation.checked(situation),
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
    trials = Trials()
    for each in _placed(model, device):
        goal = choose_goal(each, target, untargeted=untargeted, purpose=patch.purpose)
        for scored in Simulation(patch, each, scenes, goal, setting, seed=seed, views=views):
            trials.rows += scored.trials
    return trials


def _placed(model: Models, device: str) -> list[Classifier]:
    return [each.on(choose_device(device)) for each in ([model] if isinstance(model, Classifier) else model)]
