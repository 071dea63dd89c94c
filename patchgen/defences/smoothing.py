"""Randomised smoothing (Cohen, Rosenfeld and Kolter, 2019): the class that wins most often under Gaussian noise."""

import numpy as np
import torch
from torch import Tensor

from patchgen.models.defence import Defence, Scorer

VOTES = 16


class Smoothing(Defence):
    kinds = ("classifier",)
    random = True

    def __init__(self, sigma: float) -> None:
        self.name, self.sigma, self._chance = f"smoothing:{sigma:g}", sigma, np.random.default_rng(0)

    def prepare(self, frames: Tensor) -> Tensor:
        generator = torch.Generator(frames.device).manual_seed(int(self._chance.integers(2**62)))
        return frames + self.sigma * torch.randn(frames.shape, generator=generator, device=frames.device)

    def answer(self, model: Scorer, frames: Tensor) -> Tensor:
        """Logits whose probabilities are the shares of the votes. The mean probability only breaks ties."""
        logits = torch.stack([model(self.prepare(frames)) for _ in range(VOTES)])
        votes = torch.zeros_like(logits).scatter_(2, logits.argmax(2, keepdim=True), 1).sum(0)
        return (votes + 0.1 * logits.softmax(2).mean(0) + 1e-9).log()
