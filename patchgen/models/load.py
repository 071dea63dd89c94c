"""From a spec such as `timm:resnet18.tv_in1k` to a model."""

from importlib import import_module

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier
from patchgen.models.from_python import load_python

PREFIXES = {"timm": "patchgen.models.from_timm", "torchvision": "patchgen.models.from_torchvision"}
"""Each module has `load(name) -> Classifier`, and is imported only when it is asked for."""


def runs_code(spec: str) -> bool:
    """Whether loading `spec` could run code that came with it, rather than only read weights."""
    return spec.partition(":")[0] not in PREFIXES


def load_model(spec: str) -> Classifier:
    """Load `timm:NAME`, `torchvision:NAME` or `FILE.py:FUNCTION`."""
    prefix, _, name = spec.partition(":")
    file, _, function = spec.rpartition(":")
    if prefix in PREFIXES:
        model: Classifier = import_module(PREFIXES[prefix]).load(name)
    elif file.lower().endswith(".py"):
        model = load_python(file, function)
    else:
        raise InputError(f"{spec!r} is not a model spec. Give timm:NAME, torchvision:NAME or FILE.py:FUNCTION.")
    return model
