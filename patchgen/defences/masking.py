"""PatchCleanser's double masking (Xiang, Mahloujifar and Mittal, 2022)."""

import math

import numpy as np
import torch
from torch import Tensor

from patchgen.models.defence import Defence, Scorer

PLACES = 4
"""Masks along each side. More would be smaller, and cost more passes."""


class DoubleMasking(Defence):
    """Wherever an upright square of `side` times the frame's shorter side lies, one of the masks hides all of it."""

    kinds = ("classifier",)
    local, random = False, True

    def __init__(self, side: float) -> None:
        self.name, self.side, self._chance = f"patchcleanser:{side:g}", side, np.random.default_rng(0)

    def side_px(self, frames: Tensor) -> int:
        return math.ceil(self.side * min(frames.shape[-2:]))

    def masks(self, frames: Tensor) -> Tensor:
        """(masks, 1, height, width), true where a mask hides the frame."""
        side, bands = self.side_px(frames), []
        for length in frames.shape[-2:]:
            stride = math.ceil((length - side + 1) / PLACES)
            starts = (torch.arange(PLACES)[:, None] * stride).clamp(max=length - (side + stride - 1))
            bands.append((torch.arange(length) >= starts) & (torch.arange(length) < starts + side + stride - 1))
        return (bands[0][:, None, :, None] & bands[1][:, None]).flatten(0, 1)[:, None].to(frames.device)

    def prepare(self, frames: Tensor) -> Tensor:
        """An attacker must win under whichever mask."""
        masks = self.masks(frames)
        return hidden(frames, masks[self._chance.integers(len(masks), size=len(frames)).tolist()])

    def answer(self, model: Scorer, frames: Tensor) -> Tensor:
        masks = self.masks(frames)
        return torch.stack([_settle(model, frame, masks) for frame in frames])


def hidden(frames: Tensor, masks: Tensor) -> Tensor:
    return torch.where(masks, 0.5, frames)


def _settle(model: Scorer, frame: Tensor, masks: Tensor) -> Tensor:
    """The logits under a dissenting mask if no second mask changes its verdict, or else under one of the majority."""
    logits = model(hidden(frame, masks))
    verdicts = logits.argmax(1)
    is_majority = verdicts == verdicts.mode().values
    for first in (~is_majority).nonzero()[:, 0].tolist():
        seconds = (model(hidden(frame, masks[first] | some)).argmax(1) for some in masks.split(PLACES))
        if all((found == verdicts[first]).all() for found in seconds):
            return logits[first]
    return logits[is_majority][0]
