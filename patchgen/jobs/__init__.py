"""Whole jobs: settings in, a run folder out. Each does what the command of the same name does."""

from typing import TYPE_CHECKING

from patchgen.lazy import lazy_names

if TYPE_CHECKING:
    from patchgen.jobs.auditing.audit import audit as audit
    from patchgen.jobs.calibration import calibrate as calibrate
    from patchgen.jobs.evaluation import evaluate as evaluate
    from patchgen.jobs.filming import camera as camera
    from patchgen.jobs.hardening.harden import harden as harden
    from patchgen.jobs.perturbation import perturb as perturb
    from patchgen.jobs.printing import sheet as sheet
    from patchgen.jobs.reporting import compare as compare
    from patchgen.jobs.reporting import report as report
    from patchgen.jobs.training import train as train

_HOMES = {
    "audit": "patchgen.jobs.auditing.audit",
    "calibrate": "patchgen.jobs.calibration",
    "camera": "patchgen.jobs.filming",
    "compare": "patchgen.jobs.reporting",
    "evaluate": "patchgen.jobs.evaluation",
    "harden": "patchgen.jobs.hardening.harden",
    "perturb": "patchgen.jobs.perturbation",
    "report": "patchgen.jobs.reporting",
    "sheet": "patchgen.jobs.printing",
    "train": "patchgen.jobs.training",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
