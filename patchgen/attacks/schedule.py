"""How the recipe changes from the start of a budget to its end. The user tunes none of it."""

from dataclasses import dataclass

STEP_SIZE = 0.03
HOLD = 0.5
"""The step size holds until this fraction of the budget, and then winds down to zero."""
LATE = 0.75
"""From this fraction on, the shortcuts show the model more of the frame."""
WINDOWS = (1.25, 2.0)
FAR_TOKENS = (0.15, 0.6)
RIVALRY = 0.5
ATTENTION = 4.0


@dataclass(frozen=True)
class Stage:
    step_size: float
    softness: float
    """How much the derivatives of rectifiers are smoothed, from 1 down to 0."""
    window: float
    """The window's side, in patch widths."""
    far_tokens: float
    """For a transformer, the share kept of the tokens that are far from the patch."""
    attention: float
    """For a transformer, the weight on drawing the class token's attention to the patch."""
    rivalry: float
    lure: float
    """The weight on the goal's lure."""
    soft_curves: bool = False
    """Whether SiLU, GELU and their like get smoothed derivatives too."""
    context: bool = True
    """Whether a window is told about the rest of its scene."""
    variety: float = 1.0
    """How far poses may stray from the nearest view, upright in the middle of the frame."""


def stage_at(fraction: float) -> Stage:
    """Cheap, smooth and bold at first; faithful, exact and careful at the end."""
    return Stage(
        step_size=STEP_SIZE * min(1, (1 - fraction) / (1 - HOLD)),
        softness=1 - fraction,
        window=WINDOWS[fraction >= LATE],
        far_tokens=FAR_TOKENS[fraction >= LATE],
        attention=ATTENTION * (1 - fraction),
        rivalry=RIVALRY,
        lure=max(0, 1 - fraction / LATE),
    )
