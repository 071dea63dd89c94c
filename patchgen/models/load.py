"""From a spec such as `timm:resnet18.tv_in1k` to a model."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

from patchgen.errors import InputError
from patchgen.models.class_names import read_class_names
from patchgen.models.model import Model
from patchgen.models.sources.parts import Parts
from patchgen.models.sources.weights import Weights
from patchgen.settings.model import ModelOptions
from patchgen.settings.spec import Spec


def load_model(spec: str, **options: Any) -> Model:
    """Load any spec that `--model` takes. The keywords are a config's model keys, and replace what the spec brings."""
    parsed, given = Spec.parse(spec), ModelOptions.checked(options).given()
    if parsed.file and not Path(parsed.file).exists():
        raise InputError(f"The model file {parsed.file} does not exist. Check the path.")
    if isinstance(given.get("labels"), Path):
        given["labels"] = read_class_names(given["labels"])
    weights = Weights.read(Path(parsed.weights)) if parsed.weights else None
    parts: Parts = import_module(f"patchgen.models.sources.{parsed.source}").load(parsed.name, weights, given)
    if given.pop("kind", parts.kind.kind) != parts.kind.kind:
        raise InputError(f"{parsed.title} is a {parts.kind.kind}. Leave out `kind`.")
    taken = {key for kind in parts.kind.__mro__ for key in inspect.signature(vars(kind).get("__init__", id)).parameters}
    if spare := sorted(set(given) - taken):
        raise InputError(f"`{spare[0]}` means nothing for {parsed.title}, which is a {parts.kind.kind}. Leave it out.")
    return parts.kind(parts.net, **{"name": parsed.title, **parts.options, **given})
