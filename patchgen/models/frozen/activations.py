"""Exact activations whose gradients cost less than torch's own."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function


def activate(plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`plain`, for an `x` that needs a gradient. Call it out of place."""
    if plain is functional.silu and x.is_cpu and x.dtype == torch.float32:
        return _Silu.apply(x)
    return plain(x, *args, **kwargs)


class _Silu(torch.autograd.Function):
    """Nearly all of its cost on a CPU is the sigmoid, which torch works out again for the gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        gate = x.sigmoid()
        activated = x * gate
        context.slope = activated.lerp(x.new_ones(()), gate)
        return activated

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.slope * gradient
