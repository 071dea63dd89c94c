"""Evaluation of a print in front of a camera."""

from typing import TYPE_CHECKING

from patchgen.lazy import lazy_names

if TYPE_CHECKING:
    from eval_camera.watch import run_session as run_session

__all__ = ["run_session"]
# Reports import this package on machines where OpenCV does not load.
__getattr__ = lazy_names(__name__, {"run_session": "eval_camera.watch"})
