"""Choosing where to compute."""

from collections.abc import Sequence

import torch

from patchgen.errors import InputError
from patchgen.listener import SILENT, Listener
from patchgen.models.model import Model


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the best of CUDA, MPS and the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"The device {name!r} cannot be used ({cause}). Give auto, cpu, cuda or mps.") from error


def placed(models: Sequence[Model], name: str = "auto", listener: Listener = SILENT) -> list[Model]:
    """All on one device. For "auto", that is the CPU if one of them runs nowhere else."""
    device = choose_device(name)
    try:
        return [model.on(device) for model in models]
    except InputError as error:
        if name != "auto" or device.type == "cpu":
            raise
        listener.say(f"Using the CPU. {error}")
        return placed(models, "cpu")
