"""Whole jobs: settings in, a run folder out. Each does what the command of the same name does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from patchgen.jobs.calibration import calibrate as calibrate
    from patchgen.jobs.evaluation import evaluate as evaluate
    from patchgen.jobs.filming import camera as camera
    from patchgen.jobs.printing import sheet as sheet
    from patchgen.jobs.training import train as train
    from patchgen.reporting.report import report as report

_HOMES = {
    "calibrate": "jobs.calibration",
    "camera": "jobs.filming",
    "evaluate": "jobs.evaluation",
    "report": "reporting.report",
    "sheet": "jobs.printing",
    "train": "jobs.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'patchgen.jobs' has no attribute {name!r}")
    return getattr(import_module(f"patchgen.{_HOMES[name]}"), name)
