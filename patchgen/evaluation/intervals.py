"""Rates with 95% intervals that run over independent units, never over frames."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

TAIL = 0.025


@dataclass(frozen=True)
class Rate:
    """`success` is None with nothing to count. `low` and `high` are None with fewer than two units."""

    success: float | None
    low: float | None
    high: float | None
    units: int
    successes: int
    count: int

    def __str__(self) -> str:
        if self.success is None:
            return "undefined (nothing to count)"
        interval = "no interval" if self.low is None else f"95% interval {self.low:.0%} to {self.high:.0%}"
        return f"{self.success:.0%} ({self.successes} of {self.count}; {interval})"


def rate_of(outcomes: Iterable[tuple[Hashable, bool]]) -> Rate:
    """The share of successes among (unit, succeeded) pairs, whose outcomes may be correlated within a unit.

    The interval is Clopper and Pearson's at an effective sample size, as Korn and Graubard use for cluster samples.
    """
    counts: Counter[Hashable] = Counter()
    wins: Counter[Hashable] = Counter()
    for unit, succeeded in outcomes:
        counts[unit] += 1
        wins[unit] += succeeded
    units, count, successes = len(counts), counts.total(), wins.total()
    if units < 2:
        return Rate(successes / count if count else None, None, None, units, successes, count)
    share = successes / count
    size = _effective_size(np.array(list(counts.values())), np.array([wins[unit] for unit in counts]))
    return Rate(share, *exact_interval(share, size), units, successes, count)


def paired_difference(pairs: Sequence[tuple[Hashable, bool, bool]]) -> tuple[float, float, float] | None:
    """The second rate less the first, and its interval, from (unit, first succeeded, second succeeded).

    Only the views on which the two disagree tell them apart. The intervals of both kinds are joined by Newcombe's rule.
    """
    up = rate_of((unit, second and not first) for unit, first, second in pairs)
    down = rate_of((unit, first and not second) for unit, first, second in pairs)
    if up.success is None or down.success is None or None in (up.low, down.low):
        return None
    rise, fall = up.success, down.success
    opposed = math.sqrt(rise * fall / max(1e-12, (1 - rise) * (1 - fall)))

    def reach(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * opposed * one * other)

    below, above = (
        reach(rise - (up.low or 0), (down.high or 0) - fall),
        reach((up.high or 0) - rise, fall - (down.low or 0)),
    )
    return rise - fall, rise - fall - below, rise - fall + above


def exact_interval(share: float, size: float) -> tuple[float, float]:
    low = betaincinv(share * size, (1 - share) * size + 1, TAIL) if share > 0 else 0
    high = betaincinv(share * size + 1, (1 - share) * size, 1 - TAIL) if share < 1 else 1
    return float(low), float(high)


def _effective_size(counts: np.ndarray, wins: np.ndarray) -> float:
    units, count, share = len(counts), counts.sum(), wins.sum() / counts.sum()
    if_identical = count**2 / np.square(counts).sum()  # The size if the views of a unit all agree.
    if share in (0, 1) or units == count:
        return float(if_identical)
    # A few units can agree by luck, so one imagined unit of the worst kind joins the estimate of their spread.
    variance = np.square(wins - share * counts).sum() / count**2 + share * (1 - share) / if_identical / units
    size = share * (1 - share) / variance * (ndtri(1 - TAIL) / stdtrit(units - 1, 1 - TAIL)) ** 2
    # A unit that goes against all the rest is easy to miss, so a rare outcome gains little from more views.
    ceiling = if_identical * (1 + 2 * units * min(share, 1 - share))
    return float(np.clip(size, if_identical, min(count, ceiling)))
