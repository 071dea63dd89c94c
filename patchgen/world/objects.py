"""Laying the sticker on an object, whose face is a box or a quadrilateral in the frame."""

from dataclasses import replace

import torch
from kornia.geometry import get_perspective_transform
from torch import Tensor

from patchgen.settings.conditions import Conditions
from patchgen.world.optics import Optics
from patchgen.world.views import Views

_SQUARE = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def on_objects(
    views: Views, corners: Tensor, conditions: Conditions, optics: Optics, aspect: float, generator: torch.Generator
) -> Views:
    """`corners` (n, 4, 2) run clockwise from the top left. The size and the place are drawn on the face seen flat."""
    assert optics.cover
    chance = torch.rand(len(corners), 3, generator=generator)
    face = (corners.roll(-1, 1) - corners).norm(dim=2).view(-1, 2, 2).mean(1)
    start, end = torch.tensor(conditions.region).view(2, 1, 2) * face
    shape = torch.tensor([1, aspect * optics.stretch])
    cover = optics.cover[0] + (optics.cover[1] - optics.cover[0]) * chance[:, 0]
    width = (cover * face.prod(1) / shape[1]).sqrt().minimum(((end - start) / shape).amin(1))
    width = width.clamp(max=optics.width_px[1])
    extent = width[:, None] * shape
    centre = start + extent / 2 + (end - start - extent) * chance[:, 1:]
    onto = get_perspective_transform(_SQUARE * face[:, None] - centre[:, None], corners)
    onto = onto / onto[:, 2:, 2:]
    centre_px = onto[:, :2, 2]
    lean = torch.cat([onto[:, :2] - centre_px[..., None] * onto[:, 2:], onto[:, 2:]], 1)
    return replace(views, width_px=width, centre_px=centre_px, lean=lean)
