"""The jobs behind `patchgen report`."""

from patchgen.files import StrPath
from patchgen.listener import Listener
from patchgen.reporting.comparison import Comparison
from patchgen.reporting.hardening import HardeningReport
from patchgen.reporting.page import Page
from patchgen.reporting.perturbation import PerturbationReport
from patchgen.reporting.report import Report
from patchgen.reporting.run import Run


def report(run: Run | StrPath) -> Page:
    """Write any run's `report.json` and `report.html` afresh."""
    run = run if isinstance(run, Run) else Run.open(run)
    page = PerturbationReport if run.record.perturbation else HardeningReport if run.record.hardening else Report
    return page(run).write()


def compare(before: StrPath, after: StrPath) -> Comparison:
    """Two runs, each of one version of a model under its own attack, on the same views."""
    return Comparison(Report(Run.open(before)), Report(Run.open(after)))


def announce(run: Run, listener: Listener) -> None:
    listener.progress("Writing the report", None)
    listener.say(report(run).summary())
