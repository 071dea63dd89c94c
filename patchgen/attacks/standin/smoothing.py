"""Smoother derivatives. The forward pass is unchanged, but the backward pass sees past kinks and dead units.

A unit that is just off in this view is on in the next, so its smoothed derivative is nearer the average over views
that the optimiser is after. One smoothed gradient is worth several exact ones.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function, Handlers

RECTIFIER_WIDTH = 0.4
CURVE_WIDTH = 0.4
"""Widths of the smoothed step, in standard deviations of the activation's input."""
_RECTIFIERS = (functional.relu, torch.relu, Tensor.relu)
_CLIPPED = (functional.relu6, functional.hardtanh)
_CURVES = (functional.silu, functional.gelu, functional.hardswish, functional.mish)


class Smoothing:
    """Activations are told apart by their order of calling. The first pass measures each one's deviation."""

    def __init__(self) -> None:
        self._deviations: list[float] = []
        self._widths: dict[Function, float] = {}
        self._calls = 0

    def handlers(self, softness: float, curves: bool) -> Handlers:
        """For one pass."""
        self._calls = 0
        self._widths = dict.fromkeys(_RECTIFIERS + _CLIPPED, softness * RECTIFIER_WIDTH)
        self._widths |= dict.fromkeys(_CURVES, curves * CURVE_WIDTH)
        return dict.fromkeys(self._widths, self._activate)

    def _activate(self, plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if plain is functional.hardtanh and kwargs.get("min_val") != 0:  # `nn.ReLU6` is the one that starts at zero.
            return plain(x, *args, **kwargs)
        if self._calls == len(self._deviations):
            self._deviations.append(max(float(x.detach().float().std()), 1e-6))
        width, deviation = self._widths[plain], self._deviations[self._calls]
        self._calls += 1
        if not x.requires_grad or width < 0.01:
            return plain(x, *args, **kwargs)
        kwargs.pop("inplace", None)
        return _SoftStep.apply(x, plain(x.detach(), *args, **kwargs), 1 / (width * deviation))


class _SoftStep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, activated: Tensor, sharpness: float) -> Tensor:
        context.save_for_backward(x)
        context.sharpness = sharpness
        return activated.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.ops.aten.softplus_backward(gradient, context.saved_tensors[0], context.sharpness, 20), None, None
