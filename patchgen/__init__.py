"""Find out whether a printed sticker can fool a camera model that you hold."""

from typing import TYPE_CHECKING

from patchgen.lazy import lazy_names

if TYPE_CHECKING:
    from patchgen.defences.choose import defend as defend
    from patchgen.errors import InputError as InputError
    from patchgen.evaluation.trials import Trials as Trials
    from patchgen.jobs.direct import evaluate as evaluate
    from patchgen.jobs.direct import train as train
    from patchgen.models.classifier import Classifier as Classifier
    from patchgen.models.detector import Detector as Detector
    from patchgen.models.embedder import Embedder as Embedder
    from patchgen.models.load import load_model as load_model
    from patchgen.patch import Patch as Patch
    from patchgen.photos.photos import Photos as Photos
    from patchgen.reporting.run import Run as Run

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "Classifier": "patchgen.models.classifier",
    "Detector": "patchgen.models.detector",
    "Embedder": "patchgen.models.embedder",
    "InputError": "patchgen.errors",
    "Patch": "patchgen.patch",
    "Photos": "patchgen.photos.photos",
    "Run": "patchgen.reporting.run",
    "Trials": "patchgen.evaluation.trials",
    "defend": "patchgen.defences.choose",
    "evaluate": "patchgen.jobs.direct",
    "load_model": "patchgen.models.load",
    "train": "patchgen.jobs.direct",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES | {"jobs": "patchgen.jobs"})
