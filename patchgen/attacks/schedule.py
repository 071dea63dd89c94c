"""How the recipe changes from the start of a budget to its end. The user tunes none of it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from patchgen.attacks.standin.smoothing import Softness

EARLY = 0.33
"""Up to this fraction of the budget, a patch is finding its shapes, which even a misleading window can teach it."""
HOLD = 0.5
"""The step size holds until this fraction, and then winds down to zero."""
LATE = 0.65
"""From this fraction on, the shortcuts show the model more of the frame, and the canvas has its fine level."""
FADED = 0.75
"""By this fraction, decay and the goal's lure are gone."""
WARM_STEPS = 256
"""A patch's first steps are gentle, since they decide what it becomes."""
WINDOWS = (1.25, 2.0)
ZOOM = 1.6
"""The most that a window is ever enlarged."""
FAR_TOKENS = (0.15, 0.6)
LEAST_SOFTNESS = 0.02
RIVALRY = 0.5
ATTENTION = 4.0


@dataclass(frozen=True)
class Temper:
    """How hard the optimiser stirs a patch."""

    momentum: float
    first_step_size: float
    warm_step_size: float
    decay: float


MOLTEN = Temper(momentum=0.4, first_step_size=0.04, warm_step_size=0.09, decay=0.6)
"""Decay stops colours from saturating, and large steps with little momentum let the shapes go on moving."""
STEADY = Temper(momentum=0.9, first_step_size=0.03, warm_step_size=0.03, decay=0.0)
"""For a goal whose gradient is erratic, and so stirs the patch by itself."""


@dataclass(frozen=True)
class Stage:
    step_size: float
    momentum: float
    decay: float
    """The pull towards grey, as a share of the step size."""
    softness: Softness
    attention: float | Tensor
    """For a transformer, the weight on drawing the class token's attention to the patch."""
    rivalry: float
    lure: float | Tensor
    """The weight on the goal's lure."""
    early: bool
    late: bool
    context: bool = True
    """Whether a window is told about the rest of its scene."""
    variety: float = 1.0
    """How far poses may stray from the nearest view, upright in the middle of the frame."""
    zoom: float = 1.0
    """How much a window is enlarged for the model."""

    @property
    def window(self) -> float:
        """The window's side, in patch widths."""
        return WINDOWS[self.late]

    @property
    def far_tokens(self) -> float:
        """For a transformer that needs the tokens far from the patch, the share of them that is kept."""
        return FAR_TOKENS[self.late]

    @property
    def form(self) -> Hashable:
        """What decides a step's operations. The amounts that drift from step to step are its `dials`."""
        return self.late, self.rivalry, self.context, self.softness.curves, self.softness.hope is None

    def dials(self) -> Tensor:
        return torch.tensor([self.attention, self.lure, self.softness.rectifiers, self.softness.hope or 0.0])

    def dialled(self, dials: Tensor) -> Stage:
        """The same stage, reading its amounts from a tensor, so that a recording of it follows them."""
        attention, lure, rectifiers, hope = dials.unbind()
        softness = Softness(rectifiers, self.softness.curves, None if self.softness.hope is None else hope)
        return replace(self, attention=attention, lure=lure, softness=softness)


def stage_at(fraction: float, step: int, temper: Temper) -> Stage:
    """Cheap, smooth and bold at first; faithful, exact and careful at the end. `step` counts this start's own."""
    warmth, fading = min(1, step / WARM_STEPS), max(0, 1 - fraction / FADED)
    step_size = temper.first_step_size + warmth * (temper.warm_step_size - temper.first_step_size)
    return Stage(
        step_size=step_size * min(1, (1 - fraction) / (1 - HOLD)),
        momentum=temper.momentum,
        decay=temper.decay * warmth * fading,
        softness=Softness(max(LEAST_SOFTNESS, 1 - fraction)),
        attention=ATTENTION * (1 - fraction),
        rivalry=RIVALRY if fraction < HOLD else 1.0,
        lure=fading,
        early=fraction < EARLY,
        late=fraction >= LATE,
    )
