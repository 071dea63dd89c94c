"""From the patch's sRGB values to the reflectance of the print."""

from itertools import permutations
from typing import Any, Protocol

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor

from patchgen.settings.conditions import Conditions
from patchgen.world.srgb import power
from patchgen.world.views import Views

# What process inks look like in sRGB, indexed by whether red, green and blue are let through.
_SOLIDS = torch.tensor(
    [
        [[[0.00, 0.00, 0.00], [0.18, 0.17, 0.54]], [[0.00, 0.62, 0.28], [0.00, 0.65, 0.91]]],
        [[[0.91, 0.07, 0.11], [0.91, 0.00, 0.52]], [[1.00, 0.94, 0.00], [1.00, 1.00, 1.00]]],
    ]
)
_ABSORBED = 1 - torch.stack([_SOLIDS[0, 1, 1], _SOLIDS[1, 0, 1], _SOLIDS[1, 1, 0]], 1)
_KEYS = ("ink_impurity", "ink_black", "paper_white", "print_gamma", "print_saturation", "print_cast")


class Printer(Protocol):
    """A differentiable printer. Colours are (batch, 3, height, width)."""

    def palette(self, unit: Tensor) -> Tensor:
        """Map the unit cube onto the sRGB colours that are worth asking this printer for."""

    def setup(self, views: Views) -> Tensor:
        """Whatever `print` needs to know of each view, one row each."""

    def print(self, rgb: Tensor, setup: Tensor) -> Tensor:
        """Linear reflectance of one sRGB picture in each view."""


def is_printed(conditions: Conditions) -> bool:
    return conditions.uses(*_KEYS)


class OfficePrinter:
    """An unknown printer: it keeps the colours that its inks can mix, clips the rest, and errs in tone."""

    def __init__(self, conditions: Conditions, device: torch.device) -> None:
        impurity = min(1.0, sum(conditions.ink_impurity) / 2)
        pure = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3)
        solids = pure.lerp(_SOLIDS.view(8, 3), impurity)
        self._mixing = torch.linalg.solve(_products(pure.T).T, solids).T.to(device) if impurity else None
        """The weights of `_products` that turn each corner of the unit cube into its ink."""
        self._absorbed = _ABSORBED.to(device)

    def palette(self, unit: Tensor) -> Tensor:
        """Printers agree on the colours that inks can mix and disagree on the rest, so patches keep to the first."""
        return unit if self._mixing is None else _Mix.apply(unit.view(3, -1), self._mixing).view_as(unit)

    def setup(self, views: Views) -> Tensor:
        absorbed = torch.eye(3, device=self._absorbed.device).lerp(self._absorbed, views.ink_impurity[:, None, None])
        to_ink = torch.linalg.inv_ex(absorbed).inverse
        saturate = saturation_matrices(views.print_saturation)
        nearest = -saturate @ (to_ink / to_ink.square().sum(2, keepdim=True)).mT
        tone = tone_columns(views.print_gamma, views.ink_black, views.paper_white)
        return torch.cat([to_ink, saturate, nearest, tone], 2)

    def print(self, rgb: Tensor, setup: Tensor) -> Tensor:
        to_ink, saturate, nearest, tone = setup.split(3, 2)
        colours = rgb.flatten(2).expand(len(setup), -1, -1)
        missing_ink = (to_ink @ (colours - 1)).relu()
        mixed = torch.baddbmm(saturate @ colours, nearest, missing_ink)
        return onto_paper(mixed, tone).unflatten(2, rgb.shape[2:])


class _Mix(torch.autograd.Function):
    """Trilinear interpolation of colours (3, pixels). Written out, its gradient takes half of autograd's time."""

    @staticmethod
    def forward(context: Any, unit: Tensor, mixing: Tensor) -> Tensor:
        context.save_for_backward(products := _products(unit), mixing)
        return mixing @ products

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        products, mixing = context.saved_tensors
        pull = mixing.T @ gradient
        total = torch.addcmul(pull[1:4], pull[7], products[4:7])
        for first, second, third in permutations(range(3)):
            total[first].addcmul_(pull[4 + third], products[1 + second])
        return total, None


def _products(unit: Tensor) -> Tensor:
    """Of none of the channels, of each, of each one's two fellows, and of all three."""
    red, green, blue = unit
    yellow = red * green
    return torch.stack([torch.ones_like(red), red, green, blue, green * blue, red * blue, yellow, yellow * blue])


def saturation_matrices(saturation: Tensor) -> Tensor:
    identity = torch.eye(3, device=saturation.device)
    return rgb_to_grayscale(identity[..., None]).view(1, 3).expand(3, 3).lerp(identity, saturation[:, None, None])


def tone_columns(gamma: Tensor, black: Tensor, white: Tensor) -> Tensor:
    """(n, 3, 3): each channel's exponent from sRGB to reflectance, its black and its range."""
    return torch.stack([2.2 * gamma, black[:, None].expand(-1, 3), (white - black)[:, None].expand(-1, 3)], 2)


def onto_paper(colours: Tensor, tone: Tensor) -> Tensor:
    """Reflectance of sRGB colours (n, 3, pixels) under `tone_columns`."""
    gamma, black, span = tone.split(1, 2)
    return power(colours, gamma, floor=1e-4) * span + black
