from pathlib import Path

from patchgen import jobs
from patchgen.cli.terminal import show
from patchgen.errors import InputError


def report(
    run: Path, later: Path | None = None, /, *, fail_above: float | None = None, fail_worse_by: float | None = None
) -> int:
    """Write a run's report afresh, or compare two runs, and optionally gate on the result.

    A gate exits 4 if it surely fails, 0 if it surely passes and the attack was strong, and 3 otherwise.

    Args:
        run: A run folder.
        later: A run of another version of the model, with the same photos, settings and seed.
        fail_above: The highest success rate that passes, from 0 to 1. Of two runs, it applies to the later.
        fail_worse_by: The most by which the later run's success may exceed the first's, from 0 to 1.
    """
    if later is None and fail_worse_by is not None:
        raise InputError("--fail-worse-by compares two runs. Name both: patchgen report RUN_A RUN_B.")
    comparison, gates = jobs.compare(run, later) if later else None, []
    page = comparison.after if comparison else jobs.report(run)
    show(str(comparison) if comparison else page.summary())
    if fail_above is not None:
        gates.append(page.gate(fail_above))
    if comparison and fail_worse_by is not None:
        gates.append(comparison.gate(fail_worse_by))
    for gate, reason in gates:
        show(f"Gate {gate.name.lower()}. {reason}")
    return max((gate for gate, _ in gates), default=0)
