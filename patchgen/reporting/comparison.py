"""Two versions of a model, each under its own attack, on the same views."""

import math

from patchgen.errors import InputError
from patchgen.evaluation.intervals import paired_difference, rate_of
from patchgen.evaluation.trials import Trial
from patchgen.reporting.gate import Gate, check_share
from patchgen.reporting.report import Report

_ALIKE = ("goal", "conditions", "changed_ranges", "printer", "size", "cover", "seed")


class Comparison:
    """Only views that count for both models are compared."""

    def __init__(self, before: Report, after: Report) -> None:
        self.before, self.after = before, after
        if any(len(report.scored.classes) > 1 for report in (before, after)):
            raise InputError("Each of the two runs must score one model. Train one run for each version.")
        differing = [key for key in _ALIKE if getattr(before.scored, key) != getattr(after.scored, key)]
        first, second = (report.simulated.where(arm="patch").rows for report in (before, after))
        if differing or list(map(_view, first)) != list(map(_view, second)):
            raise InputError(
                f"The runs were not scored on the same views: they differ in {' and '.join(differing) or 'photos'}. "
                "Train both with one config and input size, changing only --model. For audits, run "
                "`patchgen evaluate` on each first."
            )
        views = zip(first, second, strict=True)
        self._pairs = [
            (one.unit, one.success, other.success) for one, other in views if one.eligible and other.eligible
        ]
        self.difference = paired_difference(self._pairs)
        """The later success less the earlier, and the two ends of its 95% interval."""

    def __str__(self) -> str:
        lines = [
            f"{report.run.folder} ({report.findings[0].model}): simulated success "
            f"{rate_of((unit, outcomes[side]) for unit, *outcomes in self._pairs)}"
            for side, report in enumerate((self.before, self.after))
        ]
        return "\n".join([*lines, self._sentence()])

    def gate(self, worse_by: float) -> tuple[Gate, str]:
        """Whether the later model is surely no more than this much easier to fool, and why."""
        check_share("--fail-worse-by", worse_by)
        said = f"The limit is {100 * worse_by:+.0f} points."
        if self.difference is None:
            return Gate.INCONCLUSIVE, f"{said} Score on more photos."
        change, low, high = self.difference
        if low > worse_by:
            return Gate.FAILED, said
        if high > worse_by:
            reach = high - change if change < worse_by else change - low
            units = len({unit for unit, _, _ in self._pairs}) * (reach / max(1e-9, abs(worse_by - change))) ** 2
            more = f"At these rates, about {math.ceil(units):,}" if units < 1e5 else "No practical number of"
            return Gate.INCONCLUSIVE, f"{said} {more} distinct photos would settle it."
        if reasons := [*self.after.findings[0].warnings, *self.after.findings[0].doubts]:
            return Gate.INCONCLUSIVE, f"{said} But: {reasons[0]}"
        return Gate.PASSED, said

    def _sentence(self) -> str:
        if self.difference is None:
            return "Too few scenes count for both models to compare them."
        change, low, high = (100 * value for value in self.difference)
        return f"On the same views, success changes by {change:+.0f} points (95% interval {low:+.0f} to {high:+.0f})."


def _view(row: Trial) -> tuple[object, ...]:
    return row.scene, *(round(value or 0, 3) for value in (row.size, row.x, row.y, row.roll_deg))
