"""What a source hands over."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from torch import nn

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier
from patchgen.models.detector import Detector
from patchgen.models.embedder import Embedder
from patchgen.models.model import Model

KINDS: dict[str, type[Model]] = {kind.kind: kind for kind in (Classifier, Detector, Embedder)}
Options = Mapping[str, Any]
"""What the user said of the model: `kind`, and the keywords of its class."""


@dataclass(frozen=True)
class Parts:
    net: nn.Module
    kind: type[Model]
    options: Options = field(default_factory=dict)
    """What the source knows of the model. The user's options replace these."""


def kind_in(options: Options, default: str = "classifier") -> type[Model]:
    return KINDS[options.get("kind", default)]


def extra(module: str, name: str) -> ModuleType:
    """A library that only one of patchgen's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This model needs patchgen's `{name}` extra: pip install '.[{name}]'") from error
