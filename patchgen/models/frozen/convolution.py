"""Convolutions with frozen weights: batch norms folded in and, on x86, weights packed once for oneDNN."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from patchgen.models.frozen.folding import NormFinder
from patchgen.models.frozen.rewriting import Function, Handlers

Pair = int | Sequence[int]
_LAST = torch.channels_last


class FrozenConvolutions:
    """Handlers for a private copy of a network, which afterwards works only under them. Check what they give."""

    def __init__(self, net: Function, inputs: Tensor) -> None:
        with torch.no_grad(), NormFinder() as norms:
            net(inputs)
        self._pairs, self._affines = norms.pairs, norms.affines
        on_x86 = inputs.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        self._pack = on_x86 and torch.backends.mkldnn.is_available()
        self._folded = set(self._pairs.values())
        self._weights: dict[int, tuple[Tensor, Tensor | None]] = {}
        self._norms: dict[int, list[Tensor]] = {}
        self._packed: dict[tuple[int, torch.Size], _Packed] = {}

    def handlers(self) -> Handlers:
        return {torch.conv2d: self._convolve, functional.batch_norm: self._normalise}

    def forget_shapes(self) -> None:
        """Free the packed weights of input sizes that will not come again."""
        self._packed.clear()

    def _convolve(
        self,
        plain: Function,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
    ) -> Tensor:
        if not isinstance(weight, nn.Parameter):
            return plain(x, weight, bias, stride, padding, dilation, groups)
        key = id(weight)
        if key not in self._weights:
            self._weights[key] = self._fold(weight, bias)
        if not self._pack or isinstance(padding, str):
            return plain(x, *self._weights[key], stride, padding, dilation, groups)
        if (key, x.shape) not in self._packed:
            geometry = [[value] * 2 if isinstance(value, int) else list(value) for value in (padding, stride, dilation)]
            self._packed[key, x.shape] = _Packed(x.shape, *self._weights[key], geometry, groups)
        packed = self._packed[key, x.shape]
        return _Convolve.apply(x, packed) if x.requires_grad else packed.forward(x)

    def _fold(self, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if id(weight) not in self._pairs:
            return weight, bias
        scale, shift = self._affines[self._pairs[id(weight)]]
        folded_bias = shift if bias is None else shift + bias * scale
        return weight.mul_(scale.view(-1, 1, 1, 1)), folded_bias.to(weight.dtype)

    def _normalise(self, plain: Function, x: Tensor, mean: Tensor | None, *args: Any, **kwargs: Any) -> Tensor:
        key = id(mean)
        if key in self._folded:
            return x
        if key not in self._affines:
            return plain(x, mean, *args, **kwargs)
        if key not in self._norms:
            self._norms[key] = [value.to(x.dtype).view(-1, 1, 1) for value in reversed(self._affines[key])]
        shift, scale = self._norms[key]
        return torch.addcmul(shift, x, scale)


class _Packed:
    """One convolution at one input size. torch would otherwise reorder its weights on every call, both ways."""

    def __init__(
        self, shape: torch.Size, weight: Tensor, bias: Tensor | None, geometry: list[list[int]], groups: int
    ) -> None:
        self._shape, self._weight, self._bias, self._geometry, self._groups = shape, weight, bias, geometry, groups
        self._forward = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, groups, list(shape))
        self._backward: Function | None = None

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise.default(
            x.contiguous(memory_format=_LAST), self._forward, self._bias, *self._geometry, self._groups, "none", [], ""
        )

    def backward(self, gradient: Tensor) -> Tensor:
        if self._backward is None:
            _, stride, dilation = self._geometry
            few_channels = self._shape[1] <= 4 and self._groups == 1 and dilation == [1, 1]
            is_stem = few_channels and stride[0] == stride[1] > 1
            self._backward = self._by_phases(gradient.shape) if is_stem else self._by_transpose(gradient.shape)
        return self._backward(gradient.contiguous(memory_format=_LAST))

    def _by_transpose(self, shape: torch.Size) -> Function:
        padding, stride, dilation = self._geometry
        reach = [(self._weight.shape[2 + axis] - 1) * dilation[axis] + 1 for axis in (0, 1)]
        spare = [(self._shape[2 + axis] + 2 * padding[axis] - reach[axis]) % stride[axis] for axis in (0, 1)]
        options = (padding, spare, stride, dilation, self._groups)
        # oneDNN has no quick bfloat16 kernel for the gradient of a strided depthwise convolution.
        weight = self._weight.float() if self._groups > 1 and stride != [1, 1] else self._weight
        packed = torch.ops.mkldnn._reorder_convolution_transpose_weight(weight, *options, list(shape))
        transpose = torch.ops.mkldnn._convolution_transpose_pointwise.default
        return lambda g: transpose(g.to(weight.dtype), packed, None, *options, "none", [], "").to(g.dtype)

    def _by_phases(self, shape: torch.Size) -> Function:
        """A strided convolution's gradient is one unstrided convolution for each phase of the stride, interleaved.

        With three channels to produce, that fills the vector registers stride-squared times better.
        """
        (top, left), (stride, _), _ = self._geometry
        taps = [math.ceil(side / stride) for side in self._weight.shape[2:]]
        spare = [count * stride - side for count, side in zip(taps, self._weight.shape[2:], strict=True)]
        phases = functional.pixel_unshuffle(functional.pad(self._weight, (0, spare[1], 0, spare[0])), stride)
        weight = phases.transpose(0, 1).flip(2, 3).contiguous(memory_format=_LAST)
        convolution = _Packed(shape, weight, None, [[count - 1 for count in taps], [1, 1], [1, 1]], 1)

        def backward(gradient: Tensor) -> Tensor:
            whole = functional.pixel_shuffle(convolution.forward(gradient), stride)
            short = [self._shape[2] + top - whole.shape[2], self._shape[3] + left - whole.shape[3]]
            return functional.pad(whole, (-left, short[1], -top, short[0]))

        return backward


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, packed: _Packed) -> Tensor:
        context.packed = packed
        return packed.forward(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.packed.backward(gradient), None
