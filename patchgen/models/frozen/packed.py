"""Convolutions for oneDNN, packed for one input size. torch would reorder their weights on every call, both ways."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.models.frozen.integers import IntegerConvolution, repays_rounding, rounded_weights
from patchgen.models.frozen.rewriting import Function

_LAST = torch.channels_last


@dataclass
class Kernel:
    """Frozen weights, and the other forms of them that every input size shares."""

    weight: Tensor
    bias: Tensor | None = None

    @cached_property
    def rounded(self) -> tuple[Tensor, Tensor]:
        return rounded_weights(self.weight)

    @cached_property
    def rounded_backward(self) -> tuple[Tensor, Tensor]:
        """With no stride, a convolution's gradient is a convolution too."""
        levels, scales = rounded_weights(self.weight.transpose(0, 1))
        return levels.flip(2, 3), scales


class PackedConvolution:
    """`geometry` is the padding, the stride and the dilation. With `integers`, it uses them where they are quicker."""

    def __init__(
        self, shape: torch.Size, kernel: Kernel, geometry: list[list[int]], groups: int, *, integers: bool
    ) -> None:
        self._shape, self._kernel, self._geometry, self._groups = shape, kernel, geometry, groups
        self._integers = integers and groups == 1
        self._taps = math.prod(kernel.weight.shape[2:]) / math.prod(geometry[1])
        self._forward = self._choose_forward()
        self._backward: Function | None = None
        self._calls = 0

    def __call__(self, x: Tensor) -> Tensor:
        self._calls += 1
        return _Convolve.apply(x, self) if x.requires_grad else self.forward(x)

    @property
    def only_scores(self) -> bool:
        """Whether it is used again and again, and never for a gradient."""
        return self._calls > 1 and self._backward is None

    @property
    def in_integers(self) -> bool:
        return any(isinstance(way, IntegerConvolution) for way in (self._forward, self._backward))

    def forward(self, x: Tensor) -> Tensor:
        return self._forward(x.contiguous(memory_format=_LAST))

    def backward(self, gradient: Tensor) -> Tensor:
        self._backward = self._backward or self._choose_backward(gradient.shape)
        return self._backward(gradient.contiguous(memory_format=_LAST))

    def _choose_forward(self) -> Function:
        kernel, options = self._kernel, (*self._geometry, self._groups)
        if self._integers and repays_rounding(self._shape, len(kernel.weight), self._taps):
            return IntegerConvolution(self._shape, *kernel.rounded, kernel.bias, self._geometry)
        packed = torch.ops.mkldnn._reorder_convolution_weight(kernel.weight, *options, list(self._shape))
        convolve = torch.ops.mkldnn._convolution_pointwise.default
        return lambda x: convolve(x, packed, kernel.bias, *options, "none", [], "")

    def _choose_backward(self, shape: torch.Size) -> Function:
        padding, stride, dilation = self._geometry
        if self._shape[1] <= 4 and self._groups == 1 and dilation == [1, 1] and stride[0] == stride[1] > 1:
            return self._by_phases(shape)
        reach = [(self._kernel.weight.shape[2 + axis] - 1) * dilation[axis] for axis in (0, 1)]
        margin = [reach[axis] - padding[axis] for axis in (0, 1)]
        is_convolution = stride == [1, 1] and min(margin) >= 0
        if self._integers and is_convolution and repays_rounding(shape, self._shape[1], self._taps):
            return IntegerConvolution(shape, *self._kernel.rounded_backward, None, [margin, stride, dilation])
        spare = [(self._shape[2 + axis] + 2 * padding[axis] - reach[axis] - 1) % stride[axis] for axis in (0, 1)]
        return self._by_transpose(shape, spare)

    def _by_transpose(self, shape: torch.Size, spare: list[int]) -> Function:
        padding, stride, dilation = self._geometry
        options = (padding, spare, stride, dilation, self._groups)
        # oneDNN has no quick bfloat16 kernel for the gradient of a strided depthwise convolution.
        weight = self._kernel.weight.float() if self._groups > 1 and stride != [1, 1] else self._kernel.weight
        packed = torch.ops.mkldnn._reorder_convolution_transpose_weight(weight, *options, list(shape))
        transpose = torch.ops.mkldnn._convolution_transpose_pointwise.default
        return lambda g: transpose(g.to(weight.dtype), packed, None, *options, "none", [], "").to(g.dtype)

    def _by_phases(self, shape: torch.Size) -> Function:
        """A strided convolution's gradient is one unstrided convolution for each phase of the stride, interleaved.

        With three channels to produce, that fills the vector registers stride-squared times better.
        """
        (top, left), (stride, _), _ = self._geometry
        weight, (height, width) = self._kernel.weight, self._shape[2:]
        taps = [math.ceil(side / stride) for side in weight.shape[2:]]
        spare = [count * stride - side for count, side in zip(taps, weight.shape[2:], strict=True)]
        phases = functional.pixel_unshuffle(functional.pad(weight, (0, spare[1], 0, spare[0])), stride)
        kernel = Kernel(phases.transpose(0, 1).flip(2, 3).contiguous(memory_format=_LAST))
        geometry = [[count - 1 for count in taps], [1, 1], [1, 1]]
        convolution = PackedConvolution(shape, kernel, geometry, 1, integers=self._integers)

        def backward(gradient: Tensor) -> Tensor:
            # This is `pixel_shuffle`, in a quarter of its time.
            phases = convolution.forward(gradient).unflatten(1, (-1, stride, stride)).permute(0, 1, 4, 2, 5, 3)
            whole = torch.stack(phases.unbind(5), 5).flatten(4).flatten(2, 3)
            return functional.pad(whole, (-left, width + left - whole.shape[3], -top, height + top - whole.shape[2]))

        return backward


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, packed: PackedConvolution) -> Tensor:
        context.packed = packed
        return packed.forward(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.packed.backward(gradient), None
