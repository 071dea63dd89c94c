"""The one loop that trains weights. It is an iterator, and it trains a copy."""

import copy
import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier
from patchgen.models.model import Model

Adversary = Callable[[Model, Tensor, Tensor, Tensor, float], Tensor]
"""From the model so far, 8-bit frames, their classes, their rows and the share done, to frames from 0 to 1."""


def trainable_copy(model: Model) -> Model:
    if not isinstance(model, Classifier) or not list(model.net.parameters()):
        raise InputError(f"{model.name} has no weights that can be trained here. Give its PyTorch form.")
    return model.changed(copy.deepcopy(model.net).requires_grad_())


def fit(
    model: Model,
    frames: Tensor,
    targets: Tensor,
    *,
    epochs: int,
    step_size: float,
    generator: torch.Generator,
    adversary: Adversary | None = None,
) -> Iterator[float]:
    """Train `model` in place with Adam, and give the share done after each batch.

    `targets` are classes or probabilities. Batch norms keep their statistics, which a few photos would only spoil.
    Against an adversary the step size is wound down, since the last steps decide how robust the result is.
    """
    batch = 64 if frames[0].numel() <= 3 * 64 * 64 else 16
    optimiser = torch.optim.Adam(model.net.parameters(), step_size, foreach=True)
    done, total = 0, epochs * math.ceil(len(frames) / batch)
    for _ in range(epochs):
        for rows in torch.randperm(len(frames), generator=generator).split(batch):
            pixels, wanted = frames[rows].to(model.device), targets[rows].to(model.device)
            shown = pixels / 255
            if adversary:
                classes = wanted if wanted.ndim == 1 else wanted.argmax(1)
                shown = adversary(model, pixels, classes, rows, done / total)
                optimiser.param_groups[0]["lr"] = step_size * min(1, 3 * (1 - done / total))
            optimiser.zero_grad()
            with torch.enable_grad():
                cross_entropy(model.scores(shown), wanted).backward()
            optimiser.step()
            done += 1
            yield done / total
    optimiser.zero_grad()
