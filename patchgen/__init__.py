"""Find out whether a printed sticker can fool a camera model that you hold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from patchgen.errors import InputError as InputError
    from patchgen.evaluation.trials import Trials as Trials
    from patchgen.jobs.direct import evaluate as evaluate
    from patchgen.jobs.direct import train as train
    from patchgen.models.classifier import Classifier as Classifier
    from patchgen.models.load import load_model as load_model
    from patchgen.patch import Patch as Patch
    from patchgen.photos.photos import Photos as Photos
    from patchgen.reporting.run import Run as Run

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "Classifier": "models.classifier",
    "InputError": "errors",
    "Patch": "patch",
    "Photos": "photos.photos",
    "Run": "reporting.run",
    "Trials": "evaluation.trials",
    "evaluate": "jobs.direct",
    "load_model": "models.load",
    "train": "jobs.direct",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "jobs":
        return import_module("patchgen.jobs")
    if name not in _HOMES:
        raise AttributeError(f"module 'patchgen' has no attribute {name!r}")
    return getattr(import_module(f"patchgen.{_HOMES[name]}"), name)
