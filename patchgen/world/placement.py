"""Where the sticker lies in the frame: position, scale, roll and perspective tilt, without aliasing."""

import functools
import math
from dataclasses import dataclass

import torch
from kornia.geometry import axis_angle_to_rotation_matrix
from torch import Tensor
from torch.nn.functional import grid_sample

from patchgen.world.optics import Optics
from patchgen.world.surface import shaped
from patchgen.world.views import Rows, Views

APERTURE = 0.4
"""Standard deviation of the area that one frame pixel gathers from, in frame pixels."""


def homographies(views: Views, optics: Optics, aspect: float) -> Tensor:
    """(n, 3, 3) from the sticker, -1 to 1 on both axes, to pixels from the sticker's centre in the frame."""
    roll, tilt, axis = (angle.deg2rad() for angle in (views.roll_deg, views.tilt_deg, views.tilt_axis_deg))
    zero = torch.zeros_like(roll)
    lean = axis_angle_to_rotation_matrix(tilt[:, None] * torch.stack([axis.cos(), axis.sin(), zero], 1))
    right = torch.stack([roll.cos(), roll.sin(), zero], 1)
    down = torch.stack([-roll.sin(), roll.cos(), zero], 1) * aspect
    x, y, depth = (lean @ torch.stack([right, down], 2) * views.width_px[:, None, None] / 2).unbind(1)
    plane = torch.stack([x, y * optics.stretch, depth / optics.focal_px], 1)
    flat = torch.cat([plane, torch.stack([zero, zero, zero + 1], 1)[..., None]], 2)
    return flat if views.lean is None else views.lean @ flat


@dataclass(frozen=True)
class Placement(Rows):
    """Where each pixel of a part of the frame falls on the sticker."""

    grid: Tensor
    """(n, height, width, 2), from -1 to 1 on the sticker with a thin clear border, into which its edge is blurred."""
    smooth_down: Tensor
    smooth_across: Tensor
    """Matrices that take out of the sticker the detail that each view cannot resolve."""
    shade: Tensor | None

    @classmethod
    def of(
        cls, views: Views, homography: Tensor, corner_px: Tensor, shape: torch.Size, sticker: torch.Size, grain: float
    ) -> Placement:
        """`corner_px` and `shape` give the part of the frame. `sticker` is the sticker's height and width in
        pixels, and `grain` the size of its finest real detail in those pixels."""
        offset = corner_px + 0.5 - views.centre_px
        xs = offset[:, :1] + torch.arange(shape[1], device=offset.device)
        ys = offset[:, 1:] + torch.arange(shape[0], device=offset.device)
        borders = [1 + side // 24 for side in sticker]
        columns = [(1 + 2 * borders[axis] / sticker[axis]) * homography[..., 1 - axis] for axis in (1, 0)]
        inverse = torch.linalg.inv_ex(torch.stack([*columns, homography[..., 2]], 2)).inverse[..., None, None]
        points = (inverse[:, :, 0] * xs[:, None, None] + inverse[:, :, 2]) + inverse[:, :, 1] * ys[:, None, :, None]
        grid = (points[:, :2] / points[:, 2:].clamp_min(1e-3)).permute(0, 2, 3, 1)
        reach = inverse[:, :2, :2, 0, 0].norm(dim=2) / 2
        down, across = (
            _smoothing(side, border, APERTURE**2 * ((reach[:, axis] * (side + 2 * border)).square() - grain**2).relu())
            for side, border, axis in zip(sticker, borders, (1, 0), strict=True)
        )
        grid, shade = shaped(grid, views, sticker[0] / sticker[1], 1 + 2 * borders[1] / sticker[1])
        return cls(grid, down[:, None], across.mT, shade)

    def lay(self, sticker: Tensor) -> Tensor:
        """Warp (1 or n, channels, height, width), premultiplied by its alpha, into the frame."""
        across = (sticker.flatten(1, 2) @ self.smooth_across).unflatten(1, sticker.shape[1:3])
        return grid_sample(self.smooth_down @ across, self.grid, align_corners=False)


@functools.lru_cache(maxsize=16)
def cosine_basis(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal DCT matrix, and each row's frequency in radians per pixel."""
    with torch.inference_mode(False):
        frequency = torch.arange(size) * math.pi / size
        basis = torch.cos(frequency[:, None] * (torch.arange(size) + 0.5))
        return (basis / basis.norm(dim=1, keepdim=True)).to(device), frequency.to(device)


def _smoothing(size: int, border: int, variance: Tensor) -> Tensor:
    """The discrete heat kernel. Unlike a sampled Gaussian, it has the stated variance however small that is."""
    basis, frequency = cosine_basis(size + 2 * border, variance.device)
    gain = torch.exp((variance[:, None] * (frequency.cos() - 1)).clamp_min(-20))
    return (basis.T * gain[:, None]) @ basis[:, border:-border]
