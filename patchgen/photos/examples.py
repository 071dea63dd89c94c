"""Pictures held in memory at one model's size, for attacks on pixels and for training weights."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor

from patchgen.models.model import Model
from patchgen.photos.photos import UNKNOWN, Photos


@dataclass(frozen=True)
class Examples:
    frames: Tensor
    """8-bit, with one channel for a grey model."""
    classes: Tensor
    """`photos.UNKNOWN` where there is no label."""
    names: list[str]
    units: list[str]
    source: str
    unreadable: tuple[str, ...] = ()
    carriers: Tensor | None = None
    """The corners of the object that carries a sticker in each frame."""

    @classmethod
    def of(cls, photos: Photos, model: Model) -> Examples:
        photos, is_grey = photos.checked(), model.channels == "grey"
        batches = photos.frames(model.framing)
        frames = torch.cat([rgb_to_grayscale(each.float()).round().byte() if is_grey else each for each in batches])
        names, classes = [photo.name for photo in photos.items], photos.true_classes(model.labels)
        return cls(frames, classes, names, photos.units(), photos.source, photos.unreadable, photos.carriers())

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def labelled(self) -> bool:
        return bool((self.classes != UNKNOWN).any())

    def sample(self, count: int, seed: int = 0) -> Examples:
        if count >= len(self):
            return self
        rows = sorted(np.random.default_rng(seed).permutation(len(self))[:count].tolist())
        names, units = ([column[row] for row in rows] for column in (self.names, self.units))
        frames, classes, carriers = self.frames[rows], self.classes[rows], self.carriers_of(rows)
        return replace(self, frames=frames, classes=classes, names=names, units=units, carriers=carriers)

    def carriers_of(self, rows: list[int] | Tensor) -> Tensor | None:
        return None if self.carriers is None else self.carriers[rows]
