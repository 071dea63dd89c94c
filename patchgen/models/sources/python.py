"""A model that the user's own Python function builds."""

import importlib.util
import sys
import traceback
from pathlib import Path

from torch import nn

from patchgen.errors import InputError
from patchgen.models.model import Model
from patchgen.models.sources.parts import Options, Parts, kind_in
from patchgen.models.sources.weights import Weights


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    """`name` is FILE:FUNCTION. The function returns a `Model`, or a module that takes RGB in [0, 1]."""
    model = _call(*name.rsplit(":", 1))
    if isinstance(model, Model):
        parts = Parts(model.net, type(model), model.options)
    elif not isinstance(model, nn.Module):
        raise InputError(f"{name} returned a {type(model).__name__}. Return a patchgen.Classifier or a torch module.")
    elif type(model).__module__.startswith("torchvision.models.detection."):
        from patchgen.models.sources.torchvision_detection import TorchvisionDetector, own_size

        parts = Parts(model, TorchvisionDetector, {"input_size": own_size(model)})
    else:
        parts = Parts(model, kind_in(options))
    if weights:
        weights.put_in(parts.net)
    return parts


def _call(file: str, function: str) -> object:
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(f"patchgen_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"The model file {file} does not exist. Check the path.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # As for a script, so that the file can import its neighbours.
    try:
        spec.loader.exec_module(module)
        if not callable(getattr(module, function, None)):
            raise InputError(f"{file} has no function {function!r}. Name the one that returns the model.")
        model = getattr(module, function)()
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{file} failed{where} with {type(error).__name__}: {error}. Fix it there.") from error
    finally:
        sys.path.remove(str(path.parent))
    return model
