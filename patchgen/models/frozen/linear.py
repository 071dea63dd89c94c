"""Linear layers in 8-bit integers, which are most of a transformer's or a ConvNeXt's arithmetic.

Tokens differ too much in size to share a range, and so do their gradients. Each row is rounded over its own.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from patchgen.models.frozen.integers import ROUNDER, WEIGHT_LEVELS
from patchgen.models.frozen.rewriting import Function, Handlers

ROW_LEVELS = 127
"""Each side of zero."""
CALL_COST, VALUE_COST = 14e6, 60
"""Rounding costs as much as integers save on this many products: for each call, and each value that goes in or out."""
USUAL_ROWS = 100
"""About as many tokens as a step passes."""


class IntegerLinears:
    """Handlers for a float32 network with frozen weights, on x86."""

    def __init__(self) -> None:
        self.rounds_forward = True
        self._products: dict[tuple[int, bool], _Product] = {}

    def keep_forward_exact(self) -> None:
        """From now on only gradients are rounded."""
        self.rounds_forward = False
        self._products = {key: product for key, product in self._products.items() if key[1]}

    def handlers(self) -> Handlers:
        return {functional.linear: self._linear}

    def product(self, weight: Tensor, *, backward: bool) -> _Product:
        if (key := (id(weight), backward)) not in self._products:
            self._products[key] = _Product(weight.T if backward else weight)
        return self._products[key]

    def _linear(self, plain: Function, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if not (isinstance(weight, nn.Parameter) and _repays_rounding(x.shape[:-1].numel(), weight)):
            return plain(x, weight, bias)
        rows = x.reshape(-1, x.shape[-1])
        return _Linear.apply(rows, weight, bias, self).view(*x.shape[:-1], -1)


def is_mostly_linear(net: nn.Module) -> bool:
    """Whether most of its weights are in layers wide enough to gain."""
    wide = sum(weight.numel() for weight in net.parameters() if _repays_rounding(USUAL_ROWS, weight))
    return 2 * wide > sum(weight.numel() for weight in net.parameters())


def _repays_rounding(rows: int, weight: Tensor) -> bool:
    """It is counted and not timed, so that a seed always gives the same patch."""
    return weight.ndim == 2 and rows * (weight.numel() - VALUE_COST * sum(weight.shape)) >= CALL_COST


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, linears: IntegerLinears) -> Tensor:
        context.weight, context.linears = weight, linears
        if linears.rounds_forward:
            return linears.product(weight, backward=False)(rows, bias)
        return functional.linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.linears.product(context.weight, backward=True)(gradient, None), None, None, None


class _Product:
    """Rows times the transpose of `weight`.

    Weights go to the nearest level. `rounded_weights` carries each error on, which here takes the logits further off:
    a token's channels are not like their neighbours.
    """

    def __init__(self, weight: Tensor) -> None:
        scales = weight.abs().amax(1).clamp_min(1e-20) / WEIGHT_LEVELS
        levels = (weight / scales[:, None]).round_()
        packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)
        self._weights = [packed, scales, torch.zeros(len(scales), dtype=torch.long), -scales * levels.sum(1)]

    def __call__(self, rows: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.patchgen.multiply_rounded.default(rows.contiguous(), self._weights, bias)


def _multiply_rounded(rows: Tensor, weights: list[Tensor], bias: Tensor | None) -> Tensor:
    """Levels stand for 1 more than each value's share of its row's reach, and the last of `weights` takes that off."""
    spare = rows.abs()
    reach = spare.amax(1, keepdim=True).clamp_min_(1e-30)
    torch.add(_ZERO_LEVEL, torch.div(rows, reach, out=spare), alpha=ROW_LEVELS, out=spare)
    levels = spare.view(torch.int32).to(torch.uint8)
    result = torch.ops.onednn.qlinear_pointwise.default(
        levels, 1 / ROW_LEVELS, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
    )
    return result.mul_(reach) if bias is None else torch.addcmul(bias, result, reach, out=result)


_ZERO_LEVEL = torch.tensor(ROUNDER + ROW_LEVELS)
# A recorded step cannot read floats' bits as integers, except within one operation of torch's.
_LIBRARY = torch.library.Library("patchgen", "FRAGMENT")
_LIBRARY.define("multiply_rounded(Tensor rows, Tensor[] weights, Tensor? bias) -> Tensor")
_LIBRARY.impl("multiply_rounded", _multiply_rounded, "CompositeExplicitAutograd")
