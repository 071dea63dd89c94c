"""Where training stands in its budget, and when a budget with no end should get one."""

from dataclasses import dataclass, field

import numpy as np

from patchgen.attacks.outcome import CurvePoint
from patchgen.attacks.schedule import HOLD, WARM_STEPS
from patchgen.settings.run import Budget

LEVEL = 0.02
"""The loss has levelled off when its latest third gains less than this share of its whole fall."""
LEAST_LEVEL_STEPS = 300
MAX_OPEN_STEPS = 10_000
MAX_POINTS = 256


@dataclass
class Pace:
    """Plain data, saved with each checkpoint."""

    steps: int = 0
    views: int = 0
    seconds: float = 0.0
    start_seconds: float = 0.0
    """Up to the end of the first step. The schedule is laid over the rest, since a GPU takes seconds to start."""
    wind_down_step: int | None = None
    """With no budget: the step at which the loss was seen to have levelled off. Training ends at twice that."""
    levelled: bool = False
    heats: int = 0
    """Starts that have finished their heat."""
    best_heat: float | None = None
    race_end_step: int | None = None
    lost: float = 0.0
    """The share of the budget that went on heats that did not win."""
    curve: list[CurvePoint] = field(default_factory=list)
    point_steps: int = 8

    def fraction(self, budget: Budget) -> float | None:
        """The share of the budget that is spent, or None while its end is unknown."""
        if budget.seconds:
            if self.seconds >= budget.seconds:
                return 1.0
            return (self.seconds - self.start_seconds) / (budget.seconds - self.start_seconds)
        total = budget.steps or (self.wind_down_step and self.wind_down_step / HOLD)
        return min(1.0, self.steps / total) if total else None

    def own_fraction(self, budget: Budget) -> float | None:
        """The same, of the part of the budget that the race has left to its winner."""
        fraction = self.fraction(budget)
        return None if fraction is None else max(0.0, fraction - self.lost) / (1 - self.lost)

    def note(self, point: CurvePoint, budget: Budget, own_steps: int) -> None:
        """Add to the curve, which stays short by merging its points in pairs.

        `own_steps` are those of the present start. While they still grow in size, that would hide a fall in the loss.
        """
        self.curve.append(point)
        fraction = self.own_fraction(budget)
        if own_steps > WARM_STEPS and (fraction is None or fraction < HOLD):
            self.levelled = self._is_level(self.steps - own_steps + WARM_STEPS)
            if fraction is None and (self.levelled or self.steps >= MAX_OPEN_STEPS):
                self.wind_down_step = self.steps
        if (
            len(self.curve) >= MAX_POINTS
            and self.race_end_step is not None
            and self.steps % (2 * self.point_steps) == 0
        ):
            self.point_steps *= 2
            self.curve = [
                CurvePoint(late.step, late.seconds, (early.loss + late.loss) / 2, (early.fooled + late.fooled) / 2)
                for early, late in zip(self.curve[::2], self.curve[1::2], strict=True)
            ]

    def _is_level(self, since_step: int) -> bool:
        losses = np.array([point.loss for point in self.curve if point.step > since_step])
        if len(losses) * self.point_steps < LEAST_LEVEL_STEPS:
            return False
        _, middle, last = np.array_split(losses, 3)
        return bool(middle.mean() - last.mean() <= LEVEL * max(0, self.curve[0].loss - last.mean()))
