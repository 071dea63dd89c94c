"""torchvision's classifiers and detectors, with the preprocessing that their weights name."""

import difflib
import inspect
from typing import Any

import torch
from torch import nn
from torchvision import models

from patchgen.errors import InputError
from patchgen.models.embedder import Embedder
from patchgen.models.sources.parts import Options, Parts, kind_in
from patchgen.models.sources.torchvision_detection import TorchvisionDetector, own_size
from patchgen.models.sources.weights import Weights


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    """`name` is an architecture, optionally with its weights: `resnet50` or `resnet50.IMAGENET1K_V1`."""
    architecture, _, version = name.partition(".")
    detectors = models.list_models(module=models.detection)
    known = models.list_models(module=models) + detectors
    if architecture not in known:
        close = difflib.get_close_matches(architecture, known, n=4, cutoff=0)
        raise InputError(f"torchvision has no model called {architecture!r}. Close ones: {', '.join(close)}.")
    versions = models.get_model_weights(architecture).__members__
    published = versions.get(version.upper() or "DEFAULT")
    if published is None:
        raise InputError(f"torchvision:{architecture} has no weights {version!r}. It has {', '.join(versions)}.")
    net = _own(architecture, weights) if weights else _downloaded(name, architecture, published)
    labels = {"labels": published.meta["categories"]} if version or not weights else {}
    if architecture in detectors:
        return Parts(net, TorchvisionDetector, labels | {"input_size": own_size(net)})
    if (kind := kind_in(options)) is Embedder:
        head = [path for path, module in net.named_modules() if isinstance(module, nn.Linear)]
        net.set_submodule(head[-1] if head else "classifier", nn.Identity())
    transform = published.transforms()
    preprocessing = {
        "mean": transform.mean,
        "std": transform.std,
        "input_size": transform.crop_size[0],
        "crop": transform.crop_size[0] / (transform.resize_size[0] + 1e-6),
        "interpolation": "bilinear" if transform.interpolation.value == "bilinear" else "bicubic",
    }
    return Parts(net.eval(), kind, labels | preprocessing)


def _own(architecture: str, weights: Weights) -> nn.Module:
    build = models.get_model_builder(architecture)
    bare = {"weights_backbone": None} if "weights_backbone" in inspect.signature(build).parameters else {}
    return weights.fitted(lambda classes: build(weights=None, num_classes=classes or 1, **bare))


def _downloaded(name: str, architecture: str, published: Any) -> nn.Module:
    try:
        with torch.random.fork_rng(devices=[]):
            return models.get_model(architecture, weights=published, progress=False)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The weights of torchvision:{name} are not cached and could not be downloaded ({error}). "
            f"Connect to the internet once, or put {published.url} in {torch.hub.get_dir()}/checkpoints."
        ) from error
