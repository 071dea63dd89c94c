"""Attacks that change every pixel a little: FGSM, PGD, and random noise as their control.

Frames come in and go out in 8 bits, and every step is judged on 8-bit pixels, so saving a result cannot undo it.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from patchgen.goals.goal import Goal
from patchgen.models.defence import through, wary
from patchgen.models.model import Model

DRAWS = 4
"""Of a random defence, for each gradient."""
SURE_MARGIN = 1e-3
"""More than a change of batch can move a score."""


@dataclass(frozen=True)
class PixelAttack:
    name: Literal["fgsm", "pgd", "noise"]
    epsilon: float
    """On the scale of 0 to 1."""
    norm: Literal["linf", "l2"] = "linf"
    steps: int = 20
    restarts: int = 1
    scatter: float = 1.0
    """How far out the random start lies, as a share of epsilon."""
    persists: bool = False
    """Go on after a frame is fooled, as an attack that is to transfer or to be trained on should."""

    def __call__(
        self, model: Model, goal: Goal, frames: Tensor, reference: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Attack 8-bit `frames` on the model's device, a batch at a time."""
        size = model.batch_size
        batches = zip(frames.split(size), reference.split(size), strict=True)
        results = [
            self._batch(model, goal, clean.to(model.device).float(), wanted.to(model.device), generator)
            for clean, wanted in batches
        ]
        return torch.cat(results).byte().to(frames.device)

    def _batch(self, model: Model, goal: Goal, clean: Tensor, reference: Tensor, generator: torch.Generator) -> Tensor:
        """Here and below, pixels run from 0 to 255."""
        radius = 255 * self.epsilon
        if self.name == "pgd":
            return self._pgd(model, goal, clean, reference, generator)
        if self.name == "noise":
            downhill = torch.randn(clean.shape, generator=generator).to(clean.device)
        else:
            frames = clean.clone().requires_grad_()
            downhill = -_gradient(_objective(model, goal, frames, reference)[0], frames)
        return self._stored(clean, radius * self._unit(downhill))

    def _pgd(self, model: Model, goal: Goal, clean: Tensor, reference: Tensor, generator: torch.Generator) -> Tensor:
        """The step shrinks from the whole radius towards nothing. A fooled frame leaves the batch.

        Where none may leave, each frame keeps the start that ends at its lowest loss.
        """
        radius, results, rows = 255 * self.epsilon, clean.clone(), torch.arange(len(clean), device=clean.device)
        drops = not (self.persists or any(defence.random for defence in model.defences))
        lowest = torch.full_like(rows, math.inf, dtype=clean.dtype)
        for _ in range(self.restarts):
            chance = 2 * torch.rand(clean.shape, generator=generator).to(clean.device) - 1
            change = self._within(self.scatter * radius * chance)
            for step in range(self.steps + 1):
                frames, is_last = self._stored(clean, change), step == self.steps
                if is_last and not drops and self.restarts == 1:
                    return frames
                loss, margin = _objective(model, goal, frames.requires_grad_(not is_last), reference)
                if drops:
                    results[rows] = frames.detach()
                elif is_last:
                    results[loss < lowest], lowest = frames[loss < lowest], lowest.fmin(loss)
                going = margin <= SURE_MARGIN if drops else slice(None)
                if not len(rows := rows[going]):
                    return results
                if not is_last:
                    uphill = self._unit(_gradient(loss, frames))
                    change = change - radius * (1 + math.cos(math.pi * step / self.steps)) / 2 * uphill
                    change = (clean + self._within(change)).clamp(0, 255) - clean
                clean, change, reference = clean[going], change[going], reference[going]
        return results

    def _unit(self, direction: Tensor) -> Tensor:
        return direction.sign() if self.norm == "linf" else direction / (_length(direction) + 1e-30)

    def _within(self, change: Tensor) -> Tensor:
        radius = 255 * self.epsilon
        return change.clamp(-radius, radius) if self.norm == "linf" else change.renorm(2, 0, radius)

    def _stored(self, clean: Tensor, change: Tensor) -> Tensor:
        """Whole levels, still within the radius."""
        radius = 255 * self.epsilon + 1e-4
        if self.norm == "linf":
            return (clean + change.round().clamp(-math.floor(radius), math.floor(radius))).clamp(0, 255)
        low, span = torch.zeros_like(change[:, :1, :1, :1]), 4.0
        for _ in range(10):  # Rounding changes the length, so the largest scale that still fits is searched for.
            span /= 2
            low = torch.where(_length(((low + span) * change).round()) <= radius, low + span, low)
        return (clean + (low * change).round()).clamp(0, 255)


def fitted_to(model: Model, frames: Tensor) -> Tensor:
    """Another model's frames at this one's size."""
    size = (model.framing.height, model.framing.width)
    return frames if frames.shape[2:] == size else interpolate(frames, size, mode="bilinear", antialias=True)


@torch.enable_grad()
def _objective(model: Model, goal: Goal, pixels: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    frames, draws = fitted_to(model, pixels / 255), DRAWS if any(each.random for each in model.defences) else 1
    with torch.set_grad_enabled(pixels.requires_grad):
        scores = [model.scores(through(model.defences, frames)) for _ in range(draws)]
        loss = torch.stack([goal.own_loss(each, reference) for each in scores]).mean(0)
        margin = goal.margin(scores[0].detach(), reference)
        return wary(model.defences, model.scores, frames, loss, margin)


def _gradient(loss: Tensor, frames: Tensor) -> Tensor:
    """Zero where none arrives, so that the attack fails and the checks for masking say why."""
    if not loss.requires_grad:
        return torch.zeros_like(frames)
    return torch.autograd.grad(loss, frames, torch.ones_like(loss), materialize_grads=True)[0].nan_to_num()


def _length(values: Tensor) -> Tensor:
    return torch.linalg.vector_norm(values, dim=(1, 2, 3), keepdim=True)
