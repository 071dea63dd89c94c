"""A result as a gate for CI."""

import enum
from collections.abc import Sequence

from patchgen.errors import InputError
from patchgen.evaluation.intervals import Rate, exact_interval
from patchgen.reporting.findings import Finding


class Gate(enum.IntEnum):
    """The values are exit codes, and a greater one is worse."""

    PASSED = 0
    INCONCLUSIVE = 3
    FAILED = 4


def check_share(flag: str, share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"{flag} cannot be {share:g}. Give a share from 0 to 1, such as 0.2.")


def gate(findings: Sequence[Finding], limit: float) -> tuple[Gate, str]:
    """Pass only where every interval is at or below `limit` and the attack was strong."""
    check_share("--fail-above", limit)
    verdicts = [(Gate.INCONCLUSIVE, "Nothing has been scored. Run `patchgen evaluate`.")] if not findings else []
    for finding in findings:
        for kind, rate in _rates(finding):
            said = f"{finding.model}: {kind} success is {rate}, and the limit is {limit:.0%}."
            if rate.low is not None and rate.low > limit:
                verdicts.append((Gate.FAILED, said))
            elif rate.high is None or rate.high > limit:
                verdicts.append((Gate.INCONCLUSIVE, f"{said} {_more_needed(rate.success, limit, kind)}"))
            elif reasons := [*finding.warnings, *finding.doubts]:
                verdicts.append((Gate.INCONCLUSIVE, f"{said} But: {reasons[0]}"))
            else:
                verdicts.append((Gate.PASSED, said))
    return max(verdicts, key=lambda entry: entry[0])


def _rates(finding: Finding) -> list[tuple[str, Rate]]:
    rates = [("simulated", finding.simulated.rates["patch"])] if finding.simulated else []
    rates += (
        [("camera", finding.camera.rates["patch"])] if finding.camera and finding.camera.rates["patch"].count else []
    )
    return rates + [("simulated worst-case", rate) for rate in finding.worst]


def _more_needed(success: float | None, limit: float, kind: str) -> str:
    units = "takes" if kind == "camera" else "distinct photos"
    for count in (round(1.1**power) for power in range(8, 122)) if success is not None else ():
        low, high = exact_interval(success or 0, count)
        if high <= limit or low > limit:
            return f"At this rate, about {count * (2 if 'worst' in kind else 1):,} {units} would settle it."
    return f"No practical number of {units} would settle it."
