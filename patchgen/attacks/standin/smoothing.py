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

from patchgen.models.frozen.activations import activate
from patchgen.models.frozen.rewriting import Function, Handlers

WIDTH = 0.4
"""Of the smoothed step, in standard deviations of the activation's input."""
HOPEFUL_SHARE = 0.125
"""Of a network's activations, counted back from its output."""
_RECTIFIERS = (functional.relu, torch.relu, Tensor.relu)
_CLIPPED = (functional.relu6, functional.hardtanh)
_CURVES = (functional.silu, functional.gelu, functional.hardswish, functional.mish)


@dataclass(frozen=True)
class Softness:
    """Amounts are tensors in a step that may be replayed."""

    rectifiers: float | Tensor = 1.0
    """From 1 down to nearly 0, where their derivatives are exact."""
    curves: bool = False
    """Whether SiLU, GELU and their like are smoothed too."""
    hope: float | Tensor | None = None


class Smoothing:
    """Activations are told apart by their order of calling. The first pass measures each one's deviation."""

    def __init__(self) -> None:
        self._deviations: list[float] = []
        self._calls, self._softness = 0, Softness()
        self._sharpness: float | Tensor = 1.0

    def handlers(self, softness: Softness) -> Handlers:
        """For one pass."""
        self._calls, self._softness, self._sharpness = 0, softness, softness.rectifiers**-1
        return dict.fromkeys(_RECTIFIERS + _CLIPPED + _CURVES, self._activate)

    def _activate(self, plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if plain is functional.hardtanh and kwargs.get("min_val") != 0:  # `nn.ReLU6` is the one that starts at zero.
            return plain(x, *args, **kwargs)
        if self._calls == len(self._deviations):
            self._deviations.append(max(float(x.detach().float().std()), 1e-6))
        deviation = self._deviations[self._calls]
        self._calls += 1
        softness = self._softness
        hope = softness.hope if self._calls > (1 - HOPEFUL_SHARE) * len(self._deviations) else None
        if not x.requires_grad:
            return plain(x, *args, **kwargs)
        kwargs.pop("inplace", None)  # The gradient needs `x`, so autograd would have to copy it first.
        if plain in _CURVES and not softness.curves and hope is None:
            return activate(plain, x, *args, **kwargs)
        sharpness = self._sharpness if hope is None and plain not in _CURVES else 1.0
        return _SoftStep.apply(x, plain(x.detach(), *args, **kwargs), sharpness / (WIDTH * deviation), hope)


class _SoftStep(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, activated: Tensor, sharpness: float | Tensor, hope: float | Tensor | None
    ) -> Tensor:
        context.save_for_backward(x)
        context.sharpness, context.hope = sharpness, hope
        return activated.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        gate = (context.saved_tensors[0] * context.sharpness).sigmoid_()
        if context.hope is None:
            return gate.mul_(gradient), None, None, None
        hoped = context.hope * gradient.clamp(max=0)
        return hoped.addcmul(gate, gradient - hoped), None, None, None
