"""Choosing where to compute."""

import torch

from patchgen.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the best of CUDA, MPS and the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"The device {name!r} cannot be used ({cause}). Give auto, cpu, cuda or mps.") from error
