"""A convolution in 8-bit integers. An x86 core multiplies those at least twice as fast as floats.

Each input is rounded over its own range, so nothing needs calibrating, and gradients can go the same way.
"""

import torch
from torch import Tensor

WEIGHT_LEVELS = 63
"""Each side of zero. Without VNNI, two products are added in 16 bits, which larger weights would overflow."""
INPUT_LEVELS = 254
"""One is left spare, for moving the range so that zero falls on a level."""
LEAST_INPUT_CHANNELS = 16
CALL_COST, INPUT_COST = 16e6, 40
"""Rounding costs as much as integers save on this many products: for each call, and for each value in its input."""
ROUNDER = 1.5 * 2**23
"""Added to a float32, it leaves the nearest integer in the lowest bits."""


def repays_rounding(shape: torch.Size, outputs: int, taps: float) -> bool:
    """Whether it is quicker, for an input of `shape` whose values each meet `taps` weights of each output channel.

    It is counted and not timed, so that a seed always gives the same patch.
    """
    return shape[1] >= LEAST_INPUT_CHANNELS and shape.numel() * (outputs * taps - INPUT_COST) >= CALL_COST


def rounded_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Levels, and each output channel's scale.

    Each rounding error is carried on to the next weight. Inputs are positive and much like their neighbours, so errors
    that were left to add up would shift a whole channel.
    """
    rows = weight.flatten(1)
    scales = rows.abs().amax(1).clamp_min(1e-20) / (WEIGHT_LEVELS - 1)
    totals = (rows / scales[:, None]).cumsum_(1).round_()
    return totals.diff(prepend=totals.new_zeros(len(rows), 1)).to(torch.int8).view(weight.shape), scales


class IntegerConvolution:
    """For channels-last float32 inputs of one `shape`. `geometry` is the padding, the stride and the dilation."""

    def __init__(
        self, shape: torch.Size, levels: Tensor, scales: Tensor, bias: Tensor | None, geometry: list[list[int]]
    ) -> None:
        padding, stride, dilation = geometry
        packed = torch.ops.onednn.qconv_prepack(levels, scales, 1.0, 0, stride, padding, dilation, 1, list(shape))
        self._weights, self._bias = [packed, scales, torch.zeros(len(scales), dtype=torch.long)], bias
        self._geometry = [*stride, *padding, *dilation]
        ones = torch.ones(1, *shape[1:], dtype=torch.uint8).contiguous(memory_format=torch.channels_last)
        self._of_ones = _multiply(ones, 1.0, self._weights, None, self._geometry)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.ops.patchgen.convolve_rounded.default(x, self._weights, self._bias, self._of_ones, self._geometry)


def _convolve_rounded(
    x: Tensor, weights: list[Tensor], bias: Tensor | None, of_ones: Tensor, geometry: list[int]
) -> Tensor:
    """oneDNN would take the level of zero itself, but then sums all the weights again on every call."""
    low, high = (float(end) for end in x.permute(0, 2, 3, 1).aminmax())
    step = max(max(high, 0) - min(low, 0), 1e-30) / INPUT_LEVELS
    zero = -(min(low, 0) // step)
    levels = torch.add(ROUNDER + zero, x, alpha=1 / step).view(torch.int32).to(torch.uint8)
    result = _multiply(levels, step, weights, bias, geometry)
    return result.sub_(of_ones, alpha=zero * step) if zero else result


def _multiply(levels: Tensor, step: float, weights: list[Tensor], bias: Tensor | None, geometry: list[int]) -> Tensor:
    stride, padding, dilation = geometry[:2], geometry[2:4], geometry[4:]
    return torch.ops.onednn.qconv_pointwise.default(
        levels, step, 0, *weights, bias, stride, padding, dilation, 1, 1.0, 0, torch.float32, "none", [], ""
    )


# It reads its input's range into Python. As one operation of torch's, it can still be part of a recorded step.
_LIBRARY = torch.library.Library("patchgen", "FRAGMENT")
_LIBRARY.define("convolve_rounded(Tensor x, Tensor[] weights, Tensor? bias, Tensor of_ones, int[] geometry) -> Tensor")
_LIBRARY.impl("convolve_rounded", _convolve_rounded, "CompositeExplicitAutograd")
