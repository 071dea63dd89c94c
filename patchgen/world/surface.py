"""Surfaces that are not flat: round a cylinder, or creased like cloth."""

import torch
from torch import Tensor

from patchgen.world.views import Views

FOLD_SLOPE = 0.25
"""How much one fold stretches the print at a crease of 1. Three together cannot turn it back on itself."""
FOLD_SHADE = 0.15
SIDE_SHADE = 0.4


def shaped(grid: Tensor, views: Views, aspect: float, border: float) -> tuple[Tensor, Tensor | None]:
    """From places (n, h, w, 2) on the flat plane to places on the sticker, and the light (n, 1, h, w) left there.

    The grid spans the sticker and its clear border, which together are `border` times as wide as the sticker.
    """
    if views.bend_deg is None or views.crease is None or views.folds is None:
        return grid, None
    x, y = grid.unbind(-1)
    half = (border * views.bend_deg.deg2rad() / 2).clamp_min(1e-3)[:, None, None]
    angle = (x * half).clamp(-1, 1).asin()
    pitch = (views.tilt_deg.deg2rad().tan() * views.tilt_axis_deg.deg2rad().cos())[:, None, None]
    x = torch.where((x * half).abs() < 1, angle / half, 2 * x.sign())
    y = y - pitch * (1 - angle.cos()) / half / aspect
    shade, crease = 1 - SIDE_SHADE * (1 - angle.cos()), views.crease[:, None, None]
    for fold in views.folds[..., None, None].unbind(1):
        frequency, direction, phase = fold.unbind(1)
        wave = frequency * (x * direction.cos() + y * direction.sin()) + phase
        shift = FOLD_SLOPE * crease / frequency * wave.sin()
        x, y = x + shift * direction.cos(), y + shift * direction.sin()
        shade = shade * (1 + FOLD_SHADE * crease * wave.cos())
    return torch.stack([x, y], -1), shade[:, None]
