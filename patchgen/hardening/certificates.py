"""Proofs, frame by frame, that no attack of a stated kind can change a prediction."""

import math
from dataclasses import dataclass

import torch
from scipy.special import betaincinv, ndtri
from torch import Tensor

from patchgen.defences.masking import DoubleMasking, hidden
from patchgen.defences.smoothing import VOTES, Smoothing
from patchgen.models.model import Model

RISK = 0.001
"""The chance that one smoothing certificate is wrong."""
NOISE_VALUES = 10_000_000
"""Drawn at once, so that a certificate does not depend on the size of the model's batches."""


@dataclass(frozen=True)
class Certificate:
    predicted: int
    radius: float
    """An L2 length for smoothing, and a square's side in pixels for double masking."""


@torch.no_grad()
def certify_smoothing(model: Model, defence: Smoothing, frame: Tensor, samples: int) -> Certificate | None:
    """None is an abstention. One set of noises picks the class, and another bounds its probability exactly."""

    def verdicts(count: int) -> Tensor:
        copies = frame.expand(count, -1, -1, -1).split(math.ceil(NOISE_VALUES / frame.numel()))
        return torch.cat([model(defence.prepare(some)).argmax(1) for some in copies])

    predicted = int(verdicts(2 * VOTES).mode().values)
    wins = int((verdicts(samples) == predicted).sum())
    least = betaincinv(wins, samples - wins + 1, RISK) if wins else 0
    return Certificate(predicted, defence.sigma * float(ndtri(least))) if least > 0.5 else None


@torch.no_grad()
def certify_masking(model: Model, defence: DoubleMasking, frame: Tensor) -> Certificate | None:
    """There is one if every pair of masks leaves the same verdict."""
    masks = defence.masks(frame)
    predicted = int(model(hidden(frame, masks[:1])).argmax())
    for first in range(len(masks)):
        if (model(hidden(frame, masks[first] | masks[first:])).argmax(1) != predicted).any():
            return None
    return Certificate(predicted, defence.side_px(frame))
