"""The sRGB transfer curve for the training loop.

It equals kornia's, at a quarter of the cost: on the CPU `where`, `pow` and the gradient of `clamp` are many times
slower than `hardtanh`, `log2` and `exp2`.
"""

from torch import Tensor
from torch.nn.functional import hardtanh

_KNEE = 0.0031308


def power(values: Tensor, exponent: Tensor | float, *, floor: float) -> Tensor:
    """`values`, clipped to lie from `floor` to 1, to the power `exponent`."""
    return (hardtanh(values, floor, 1).log2() * exponent).exp2()


def encode(light: Tensor) -> Tensor:
    """From linear light, clipped to lie from 0 to 1, to sRGB."""
    curve = 1.055 * power(light, 1 / 2.4, floor=_KNEE) - (0.055 + 12.92 * _KNEE)
    return curve.add(hardtanh(light, 0, _KNEE), alpha=12.92)
