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
    variance: Tensor
    """(n, 2), across and down: of the smoothing that takes out of the sticker the detail that a view cannot resolve."""
    shade: Tensor | None
    together: int
    """Runs of this many views share one smoothing, their mean. That is quicker, and right if they are alike in size."""

    @classmethod
    def of(
        cls,
        views: Views,
        homography: Tensor,
        corner_px: Tensor,
        shape: torch.Size,
        sticker: torch.Size,
        grain: float,
        together: int,
    ) -> Placement:
        """`corner_px` and `shape` give the part of the frame. `sticker` is the sticker's height and width in
        pixels, and `grain` the size of its finest real detail in those pixels."""
        offset = corner_px + 0.5 - views.centre_px
        xs = offset[:, :1] + torch.arange(shape[1], device=offset.device)
        ys = offset[:, 1:] + torch.arange(shape[0], device=offset.device)
        sides = sticker[::-1]
        bordered = [side + 2 * _border(side) for side in sides]
        columns = [bordered[axis] / sides[axis] * homography[..., axis] for axis in (0, 1)]
        inverse = torch.linalg.inv_ex(torch.stack([*columns, homography[..., 2]], 2)).inverse[..., None, None]
        x, y, depth = (row[:, 0] * xs[:, None] + row[:, 2] + row[:, 1] * ys[..., None] for row in inverse.unbind(1))
        grid = torch.stack([x, y]).div_(depth.clamp_min_(1e-3)).permute(1, 2, 3, 0)
        reach = inverse[:, :2, :2, 0, 0].norm(dim=2) / 2
        reach_px = torch.stack([reach[:, axis] * bordered[axis] for axis in (0, 1)], 1)
        grid, shade = shaped(grid, views, sticker[0] / sticker[1], bordered[0] / sides[0])
        return cls(grid, APERTURE**2 * (reach_px.square() - grain**2).relu(), shade, together)

    def lay(self, sticker: Tensor) -> Tensor:
        """Warp (1 or runs, channels, height, width), premultiplied by its alpha, into the frame."""
        variances = self.variance.view(-1, self.together, 2).mean(1).unbind(1)
        across, down = (_smoothing(side, each) for side, each in zip(sticker.shape[:1:-1], variances, strict=True))
        smooth = down[:, None] @ (sticker.flatten(1, 2) @ across.mT).unflatten(1, sticker.shape[1:3])
        laid = grid_sample(smooth, self.grid.view(len(smooth), -1, *self.grid.shape[2:]), align_corners=False)
        return laid.unflatten(2, (self.together, -1)).transpose(1, 2).flatten(0, 1)


def _border(size: int) -> int:
    return 1 + size // 24


def _smoothing(size: int, variance: Tensor) -> Tensor:
    """The discrete heat kernel. Unlike a sampled Gaussian, it has the stated variance however small that is."""
    border = _border(size)
    whole = size + 2 * border
    waves, decay = _heat_modes(whole, variance.device)
    by_offset = (torch.exp((variance[:, None] * decay).clamp_min(-20)) @ waves).unfold(1, size, 1)
    direct, mirrored = by_offset[:, border + 1 :][:, :whole].flip(2), by_offset[:, whole + border + 1 :][:, :whole]
    return direct + mirrored


@functools.lru_cache(maxsize=16)
def _heat_modes(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each cosine's part in the kernel, at offsets from `-size` to `2 * size`, and the rate at which it fades."""
    with torch.inference_mode(False):
        frequency = torch.arange(size, dtype=torch.float64) * math.pi / size
        waves = torch.cos(frequency[:, None] * torch.arange(-size, 2 * size)) / size
        waves[0] /= 2
        return waves.float().to(device), (frequency.cos() - 1).float().to(device)
