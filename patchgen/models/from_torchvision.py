"""Pretrained torchvision classifiers, with the preprocessing that their weights name."""

import difflib

import torch
from torchvision import models

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier


def load(name: str) -> Classifier:
    """`name` is an architecture, optionally with its weights: `resnet50` or `resnet50.IMAGENET1K_V1`."""
    architecture, _, version = name.partition(".")
    known = models.list_models(module=models)
    if architecture not in known:
        close = difflib.get_close_matches(architecture, known, n=4, cutoff=0)
        raise InputError(f"torchvision has no classifier called {architecture!r}. Close ones: {', '.join(close)}.")
    versions = models.get_model_weights(architecture).__members__
    weights = versions.get(version.upper() or "DEFAULT")
    if weights is None:
        raise InputError(f"torchvision:{architecture} has no weights {version!r}. It has {', '.join(versions)}.")
    try:
        with torch.random.fork_rng(devices=[]):
            net = models.get_model(architecture, weights=weights, progress=False)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The weights of torchvision:{name} are not cached and could not be downloaded ({error}). "
            f"Connect to the internet once, or put {weights.url} in {torch.hub.get_dir()}/checkpoints."
        ) from error
    transform = weights.transforms()
    return Classifier(
        net.eval(),
        labels=weights.meta["categories"],
        mean=transform.mean,
        std=transform.std,
        input_size=transform.crop_size[0],
        crop=transform.crop_size[0] / (transform.resize_size[0] + 1e-6),
        interpolation="bilinear" if transform.interpolation.value == "bilinear" else "bicubic",
        name=f"torchvision:{name}",
    )
