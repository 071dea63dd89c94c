"""From settings to the things that they name, with every mistake found before the long work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from patchgen.errors import InputError
from patchgen.goals.choose import choose_goal
from patchgen.goals.goal import Goal
from patchgen.listener import Listener
from patchgen.models.classifier import Classifier
from patchgen.models.devices import choose_device
from patchgen.models.load import load_model, runs_code
from patchgen.photos.photos import Photos, TooAlikeError
from patchgen.reporting.run import Run
from patchgen.settings.config import anchored, overlay, read_config
from patchgen.settings.run import EvaluateSettings, Subject, TrainSettings

MAX_PHOTOS = 1200
"""A larger --photos is sampled down to this before it is split. More would cost time and change little."""


@dataclass(frozen=True)
class Scenes:
    """Both sides are checked already, so nothing decodes them again for their fingerprints."""

    fit: Photos
    held_out: Photos


def given_values(config: Path | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """All that the user asked for: `values` laid over their config."""
    return overlay(read_config(config) if config else {}, anchored(values, Path.cwd()))


def settings_for(run: Run, given: Mapping[str, Any]) -> TrainSettings:
    """A run's own settings with the user's laid over them. Code is never loaded on the run's word alone."""
    settings = TrainSettings.checked(overlay(run.config(), given))
    if "model" not in given and (spec := next(filter(runs_code, settings.model), None)):
        raise InputError(
            f"This run's model, {spec}, is code, and opening a run never runs code. If you trust that file, "
            "name it again with --model."
        )
    return settings


def load_subject(settings: Subject) -> tuple[list[Classifier], list[Goal]]:
    device = choose_device(settings.device)
    models = [load_model(spec).on(device) for spec in dict.fromkeys(settings.model)]
    if len({model.name for model in models}) < len(models):
        raise InputError("Two of the models have one name. Give each its own with patchgen.Classifier(name=...).")
    return models, [choose_goal(model, settings.target, untargeted=settings.untargeted) for model in models]


def training_scenes(settings: EvaluateSettings, listener: Listener) -> Scenes:
    """Scenes to train on, and others that share no group with them to score on."""
    listener.progress("Reading scenes", None)
    photos = Photos.open(settings.photos).sample(MAX_PHOTOS) if settings.photos else Photos.builtin()
    if settings.test_photos:
        fit = (photos if settings.photos else photos.split()[0]).checked()
        return Scenes(fit, Photos.open(settings.test_photos).checked())
    photos = photos.checked()
    try:
        fit, held_out = photos.split(seed=settings.seed)
    except TooAlikeError:
        listener.say(
            f"All of {photos.source} shows one scene, so it is kept for scoring. Training uses built-in scenes."
        )
        fit, held_out = Photos.builtin().split()[0].checked(), photos
    return Scenes(fit, held_out)
