from pathlib import Path

from patchgen import jobs
from patchgen.cli.terminal import show


def report(run: Path, /, *, fail_above: float | None = None) -> int:
    """Write a run's report afresh, and optionally gate on it.

    Args:
        run: A run folder.
        fail_above: A success rate from 0 to 1. Exit 4 if the patch is surely above it, 0 if it is surely not and
            the attack was strong, and 3 otherwise.
    """
    written = jobs.report(run)
    show("\n".join([*written.verdicts, f"Report: {run / 'report.html'}"]))
    if fail_above is None:
        return 0
    gate, reason = written.gate(fail_above)
    show(f"Gate {gate.name.lower()}. {reason}")
    return gate
