"""From settings to a model and its pictures in memory, as `perturb` and `harden` need them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from patchgen.errors import InputError
from patchgen.evaluation.simulate import unseen
from patchgen.hardening.fitting import fit, trainable_copy
from patchgen.jobs.inputs import Scenes, training_scenes
from patchgen.listener import Listener
from patchgen.models.model import Model
from patchgen.photos.examples import Examples
from patchgen.photos.mnist import holds_idx, read_mnist
from patchgen.photos.photos import UNKNOWN, Photos
from patchgen.settings.pixels import HardenSettings, PerturbSettings
from patchgen.settings.spec import Spec
from patchgen.world.views import Stream, seeded

LAB_STEP_SIZE = 1e-3


@dataclass(frozen=True)
class Material:
    fit: Callable[[], Examples]
    held_out: Examples
    scenes: Scenes | None
    """None for IDX files."""


def material(
    settings: PerturbSettings | HardenSettings, model: Model, listener: Listener, *, split: bool = True
) -> Material:
    """Without `split`, nothing will be trained on the photos, so all of them can be scored."""
    is_lab = Spec.parse(settings.model[0]).source == "lab"
    if holds_idx(settings.photos) if settings.photos else is_lab:
        listener.progress("Reading the digits", None)
        digits, held_out = read_mnist(settings.photos)
        height, width = digits.frames.shape[2:]
        if (height, width) != (model.framing.height, model.framing.width) or digits.classes.max() >= len(model.labels):
            raise InputError(f"{model.name} does not take these {width}x{height} digits. Give --model lab:cnn.")
        return Material(lambda: digits, held_out.sample(settings.images, settings.seed), None)
    if not split and (folder := settings.test_photos or settings.photos):
        photos = Photos.open(folder).sample(settings.images, seed=settings.seed).checked()
        scenes = Scenes(photos, photos)
    else:
        scenes = training_scenes(settings, settings.seed, listener)
        scenes = Scenes(scenes.fit, unseen(scenes.held_out, scenes.fit.fingerprints or ()))
    held_out = Examples.of(scenes.held_out.sample(settings.images, seed=settings.seed), model)
    return Material(functools.cache(lambda: Examples.of(scenes.fit, model)), held_out, scenes)


def is_untrained(spec: str) -> bool:
    return (parsed := Spec.parse(spec)).source == "lab" and not parsed.weights


def lab_trained(model: Model, examples: Examples, epochs: int, seed: int, listener: Listener) -> Model:
    if (examples.classes == UNKNOWN).any():
        raise InputError(f"{model.name} is untrained, and {examples.source} lacks labels from 0 to 9. Give MNIST.")
    model, generator = trainable_copy(model), seeded(Stream.WEIGHTS, seed)
    for done in fit(
        model, examples.frames, examples.classes, epochs=epochs, step_size=LAB_STEP_SIZE, generator=generator
    ):
        listener.progress(f"Training {model.name}", done)
    model.net.requires_grad_(False)
    return model
