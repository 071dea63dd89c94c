"""Convolutions with frozen weights: batch norms folded in and, on x86, weights packed once for oneDNN."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from patchgen.models.frozen.folding import NormFinder
from patchgen.models.frozen.packed import Kernel, PackedConvolution
from patchgen.models.frozen.rewriting import Function, Handlers

Pair = int | Sequence[int]


class FrozenConvolutions:
    """Handlers for a private copy of a network, which afterwards works only under them. Check what they give."""

    def __init__(self, net: Function, inputs: Tensor) -> None:
        with torch.no_grad(), NormFinder() as norms:
            net(inputs)
        self._pairs, self._affines = norms.pairs, norms.affines
        on_x86 = inputs.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        self.packs = on_x86 and torch.backends.mkldnn.is_available()
        self.allows_integers = False
        self._folded = set(self._pairs.values())
        self._kernels: dict[int, Kernel] = {}
        self._norms: dict[int, list[Tensor]] = {}
        self._packed: dict[tuple[int, torch.Size], PackedConvolution] = {}

    def handlers(self) -> Handlers:
        return {torch.conv2d: self._convolve, functional.batch_norm: self._normalise}

    @property
    def mostly_in_integers(self) -> bool:
        return 2 * sum(packed.in_integers for packed in self._packed.values()) > len(self._packed)

    def allow_integers(self, allowed: bool) -> None:
        """Whether a float32 network's larger convolutions may be taken in 8-bit integers, forward and backward."""
        self.allows_integers = allowed
        self._packed.clear()

    def forget_shapes(self) -> None:
        """Free the packed weights of input sizes that will not come again: all but those at which scenes are scored."""
        self._packed = {key: packed for key, packed in self._packed.items() if packed.only_scores}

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
        if key not in self._kernels:
            self._kernels[key] = self._fold(weight, bias)
            if not x.is_cpu and weight.shape[1] > 1:  # Else they are copied into this layout on every call.
                self._kernels[key].weight = self._kernels[key].weight.contiguous(memory_format=torch.channels_last)
        kernel = self._kernels[key]
        if not x.is_cpu and 1 < groups == x.shape[1]:
            # cuDNN would compile a depthwise kernel for each channels-last shape. In the other layout torch has one.
            result = plain(x.contiguous(), kernel.weight, kernel.bias, stride, padding, dilation, groups)
            return result.contiguous(memory_format=torch.channels_last)
        if not self.packs or isinstance(padding, str):
            return plain(x, kernel.weight, kernel.bias, stride, padding, dilation, groups)
        if (key, x.shape) not in self._packed:
            geometry = [[value] * 2 if isinstance(value, int) else list(value) for value in (padding, stride, dilation)]
            self._packed[key, x.shape] = PackedConvolution(
                x.shape, kernel, geometry, groups, integers=self.allows_integers
            )
        return self._packed[key, x.shape](x)

    def _fold(self, weight: Tensor, bias: Tensor | None) -> Kernel:
        if id(weight) not in self._pairs:
            return Kernel(weight, bias)
        scale, shift = self._affines[self._pairs[id(weight)]]
        folded_bias = shift if bias is None else shift + bias * scale
        return Kernel(weight.mul_(scale.view(-1, 1, 1, 1)), folded_bias.to(weight.dtype))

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
