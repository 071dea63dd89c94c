"""Local gradient smoothing (Naseer, Khan and Porikli, 2019): darken the blocks that are dense with edges."""

from kornia.filters import spatial_gradient
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv_transpose2d, pad

from patchgen.models.defence import Defence

BLOCK_PX, STRIDE_PX, BUSY = 15, 10, 0.1


class GradientSmoothing(Defence):
    """All of it is differentiable but the choice of blocks, which the gradient takes as fixed."""

    local = False

    def __init__(self, strength: float) -> None:
        self.name, self._strength = f"lgs:{strength:g}", strength

    def prepare(self, frames: Tensor) -> Tensor:
        slopes = spatial_gradient(frames.mean(1, keepdim=True), mode="diff", normalized=False)
        edges = (slopes.square().sum(2) + 1e-8).sqrt()
        least, most = edges.amin((2, 3), keepdim=True), edges.amax((2, 3), keepdim=True)
        edges, (height, width) = (edges - least) / (most - least + 1e-6), frames.shape[2:]
        blocks = avg_pool2d(pad(edges.detach(), (0, BLOCK_PX) * 2, mode="replicate"), BLOCK_PX, STRIDE_PX) > BUSY
        busy = conv_transpose2d(blocks.to(edges), edges.new_ones(1, 1, BLOCK_PX, BLOCK_PX), stride=STRIDE_PX) > 0.5
        return frames * (1 - (self._strength * edges * busy[..., :height, :width]).clamp(max=1))
