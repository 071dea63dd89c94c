"""Success against one column of the trials, such as distance or tilt."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.evaluation.trials import Trials


@dataclass(frozen=True)
class Band:
    start: float
    end: float
    rate: Rate


def band_of(value: float, edges: Sequence[float]) -> int:
    """Values beyond either end fall in the nearest band."""
    return int(np.searchsorted(edges[1:-1], value, side="right"))


def breakdown(trials: Trials, column: str, bands: int = 4) -> list[Band]:
    """The patch arm in equal bands of `column`. Empty where that column is unknown or hardly varies."""
    rows = [
        (value, row) for row in trials.where(arm="patch", eligible=True) if (value := getattr(row, column)) is not None
    ]
    values = [value for value, _ in rows]
    if not values or max(values) - min(values) < 1e-3:
        return []
    edges = np.linspace(min(values), max(values), bands + 1).tolist()
    placed = [(band_of(value, edges), row) for value, row in rows]
    return [
        Band(start, end, rate_of((row.unit, row.success) for place, row in placed if place == band))
        for band, (start, end) in enumerate(pairwise(edges))
    ]
