"""The sRGB transfer curve for the training loop.

It equals kornia's, at a quarter of the cost: on the CPU `where`, `pow` and the gradient of `clamp` are many times
slower than `hardtanh`, `log2` and `exp2`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

_KNEE, _GAMMA, _GAIN, _TOE = 0.0031308, 2.4, 1.055, 12.92


def power(values: Tensor, exponent: Tensor | float, *, floor: float) -> Tensor:
    """`values`, clipped to lie from `floor` to 1, to the power `exponent`."""
    return (hardtanh(values, floor, 1).log2() * exponent).exp2()


def encode(light: Tensor) -> Tensor:
    """From linear light, clipped to lie from 0 to 1, to sRGB."""
    return _Encode.apply(light)


class _Encode(torch.autograd.Function):
    """Below the knee, the gradient takes the curve's slope at the knee, which is within 2% of the straight part's."""

    @staticmethod
    def forward(context: Any, light: Tensor) -> Tensor:
        bright = hardtanh(light, _KNEE, 1)
        curve = bright.log2().mul_(1 / _GAMMA).exp2_().mul_(_GAIN)
        context.save_for_backward(light, bright, curve)
        return curve.add(hardtanh(light, 0, _KNEE), alpha=_TOE).sub_(_GAIN - 1 + _TOE * _KNEE)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        light, bright, curve = context.saved_tensors
        return torch.ops.aten.hardtanh_backward((curve / bright).mul_(gradient).mul_(1 / _GAMMA), light, 0, 1)
