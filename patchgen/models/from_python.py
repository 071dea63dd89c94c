"""A model that the user's own Python function builds."""

import importlib.util
import sys
import traceback
from pathlib import Path

from torch import nn

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier


def load_python(file: str, function: str) -> Classifier:
    """Call `function` in `file`. It returns a `Classifier`, or a module that takes 224 px RGB in [0, 1]."""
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
    name = f"{path.name}:{function}"
    if isinstance(model, nn.Module):
        return Classifier(model, name=name)
    if not isinstance(model, Classifier):
        raise InputError(f"{name} returned a {type(model).__name__}. Return a patchgen.Classifier or a torch module.")
    if model.name == type(model.net).__name__:
        model.name = name
    return model
