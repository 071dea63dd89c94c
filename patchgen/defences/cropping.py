"""A random resize and crop."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from patchgen.models.defence import Defence


class RandomCrop(Defence):
    kinds = ("classifier", "embedder")
    local, random = False, True

    def __init__(self, least_side: float) -> None:
        self.name, self._least_side, self._chance = f"resize:{least_side:g}", least_side, np.random.default_rng(0)

    def prepare(self, frames: Tensor) -> Tensor:
        sides = self._chance.uniform(self._least_side, 1, (len(frames), 2, 1))
        matrices = np.concatenate([sides * np.eye(2), (1 - sides) * self._chance.uniform(-1, 1, sides.shape)], 2)
        grid = affine_grid(torch.from_numpy(matrices).float().to(frames), list(frames.shape), align_corners=False)
        return grid_sample(frames, grid, padding_mode="border", align_corners=False)
