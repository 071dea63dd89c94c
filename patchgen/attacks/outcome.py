"""How training went, as plain data."""

from dataclasses import dataclass
from typing import Literal

Ending = Literal["budget", "levelled off", "unfinished"]


@dataclass(frozen=True)
class CurvePoint:
    """Averages over the steps since the last point, on training's own views and shortcuts. They are not results."""

    step: int
    seconds: float
    loss: float
    fooled: float


@dataclass(frozen=True)
class Outcome:
    steps: int
    views: int
    seconds: float
    ending: Ending
    levelled: bool
    """Whether the loss fell, and then stopped falling before the step size was wound down."""
    device: str
    shortcuts: list[str]
    curve: list[CurvePoint]
