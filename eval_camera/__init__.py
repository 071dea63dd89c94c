"""Evaluation of a print in front of a camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eval_camera.watch import run_session as run_session

__all__ = ["run_session"]


def __getattr__(name: str) -> Any:
    """Loaded on first use: reports import this package on machines where OpenCV does not load."""
    if name not in __all__:
        raise AttributeError(f"module 'eval_camera' has no attribute {name!r}")
    return getattr(import_module("eval_camera.watch"), name)
