"""Light, acting on linear RGB. A scene photo has its own shading already, so shading acts on the sticker."""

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
    slope, level = each(views.shading) / 2, each(views.sticker_light_stops.exp2())
    shading = (x * (slope * angle.cos())).addcmul_(y, slope * angle.sin()).add_(1).relu_()
    shade = (from_x * (angle.sin() / SHADOW_EDGE)).addcmul_(from_y, angle.cos() / -SHADOW_EDGE).sigmoid_()
    glare = from_x.square_().addcmul_(from_y, from_y).div_(-2 * GLARE_RADIUS**2).exp_().mul_(each(views.glare))
    return shading.addcmul_(shade.mul_(shading), -each(views.shadow)).mul_(level), glare
