"""Whole jobs: settings in, a run folder out. Each does what the command of the same name does."""

from typing import TYPE_CHECKING

from patchgen.lazy import lazy_names

if TYPE_CHECKING:
    from patchgen.jobs.calibration import calibrate as calibrate
    from patchgen.jobs.evaluation import evaluate as evaluate
    from patchgen.jobs.filming import camera as camera
    from patchgen.jobs.printing import sheet as sheet
    from patchgen.jobs.training import train as train
    from patchgen.reporting.report import report as report

_HOMES = {
    "calibrate": "patchgen.jobs.calibration",
    "camera": "patchgen.jobs.filming",
    "evaluate": "patchgen.jobs.evaluation",
    "report": "patchgen.reporting.report",
    "sheet": "patchgen.jobs.printing",
    "train": "patchgen.jobs.training",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
