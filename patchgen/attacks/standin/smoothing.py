"""Smoother derivatives. The forward pass is unchanged, but the backward pass sees past kinks and dead units.

A unit that is just off in this view is on in the next, so its smoothed derivative is nearer the average over views
that the optimiser is after. One smoothed gradient is worth several exact ones.

The units that stand for one class lie near the output, and are off in every view of a patch that is not yet like it.
No smoothing reaches them, so training would settle for merely hiding the scene. Hope lets a share of each wish for more
of such a unit pass, as if the unit were on.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function, Handlers

RECTIFIER_WIDTH = 0.4
CURVE_WIDTH = 0.4
"""Widths of the smoothed step, in standard deviations of the activation's input."""
HOPEFUL_SHARE = 0.125
"""Of a network's activations, counted back from its output."""
_RECTIFIERS = (functional.relu, torch.relu, Tensor.relu)
_CLIPPED = (functional.relu6, functional.hardtanh)
_CURVES = (functional.silu, functional.gelu, functional.hardswish, functional.mish)


@dataclass(frozen=True)
class Softness:
    rectifiers: float = 1.0
    """From 1 down to 0, where their derivatives are exact."""
    curves: bool = False
    """Whether SiLU, GELU and their like are smoothed too."""
    hope: float = 0.0


class Smoothing:
    """Activations are told apart by their order of calling. The first pass measures each one's deviation."""

    def __init__(self) -> None:
        self._deviations: list[float] = []
        self._widths: dict[Function, float] = {}
        self._calls, self._hope = 0, 0.0

    def handlers(self, softness: Softness) -> Handlers:
        """For one pass."""
        self._calls, self._hope = 0, softness.hope
        self._widths = dict.fromkeys(_RECTIFIERS + _CLIPPED, softness.rectifiers * RECTIFIER_WIDTH)
        self._widths |= dict.fromkeys(_CURVES, softness.curves * CURVE_WIDTH)
        return dict.fromkeys(self._widths, self._activate)

    def _activate(self, plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if plain is functional.hardtanh and kwargs.get("min_val") != 0:  # `nn.ReLU6` is the one that starts at zero.
            return plain(x, *args, **kwargs)
        if self._calls == len(self._deviations):
            self._deviations.append(max(float(x.detach().float().std()), 1e-6))
        deviation = self._deviations[self._calls]
        self._calls += 1
        hope = self._hope * (self._calls > (1 - HOPEFUL_SHARE) * len(self._deviations))
        width = RECTIFIER_WIDTH if hope else self._widths[plain]
        if not x.requires_grad or width < 0.01:
            return plain(x, *args, **kwargs)
        kwargs.pop("inplace", None)
        return _SoftStep.apply(x, plain(x.detach(), *args, **kwargs), 1 / (width * deviation), hope)


class _SoftStep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, activated: Tensor, sharpness: float, hope: float) -> Tensor:
        context.save_for_backward(x)
        context.sharpness, context.hope = sharpness, hope
        return activated.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        hoped = context.hope * gradient.clamp(max=0) if context.hope else None
        gated = gradient if hoped is None else gradient - hoped
        gated = torch.ops.aten.softplus_backward(gated, context.saved_tensors[0], context.sharpness, 20)
        return gated if hoped is None else gated + hoped, None, None, None
