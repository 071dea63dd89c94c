"""Light, acting on linear RGB. A scene photo has its own shading already, so shading acts on the sticker."""

import torch
from torch import Tensor

from patchgen.settings.conditions import Conditions
from patchgen.world.views import Views

SHADOW_EDGE = 0.08
GLARE_RADIUS = 0.45
"""Both are in half-widths of the sticker."""


def is_lit(conditions: Conditions) -> bool:
    return conditions.uses("exposure_stops", "white_balance", "sticker_light_stops", "shading", "shadow", "glare")


def frame_gain(views: Views) -> Tensor:
    """(n, 3, 1, 1): exposure and white balance."""
    return (views.exposure_stops.exp2()[:, None] * views.white_balance)[..., None, None]


def sticker_light(views: Views, grid: Tensor) -> tuple[Tensor, Tensor]:
    """The light that falls on the sticker and the glare off it, each (n, 1, height, width), at `grid`."""

    def each(value: Tensor) -> Tensor:
        return value[:, None, None, None]

    x, y = grid.clamp(-1.5, 1.5)[:, None].unbind(-1)
    angle = each(views.light_angle_deg.deg2rad())
    from_x, from_y = x - each(views.light_spot[:, 0]), y - each(views.light_spot[:, 1])
    shading = 1 + torch.addcmul(x * (each(views.shading) / 2 * angle.cos()), y, each(views.shading) / 2 * angle.sin())
    shade = torch.addcmul(from_x * (angle.sin() / SHADOW_EDGE), from_y, angle.cos() / -SHADOW_EDGE).sigmoid()
    light = each(views.sticker_light_stops.exp2()) * shading.relu() * (1 - each(views.shadow) * shade)
    glare = each(views.glare) * torch.exp((from_x.square() + from_y.square()) / (-2 * GLARE_RADIUS**2))
    return light, glare
