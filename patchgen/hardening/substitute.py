"""A substitute for a model that only answers questions (Papernot et al., 2017)."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor, nn

from patchgen.attacks.pixels import PixelAttack, fitted_to
from patchgen.errors import InputError
from patchgen.goals.classifying import Untargeted
from patchgen.hardening.fitting import fit, trainable_copy
from patchgen.models.classifier import Classifier
from patchgen.models.model import Model
from patchgen.world.views import Stream, seeded

FIRST_SHARE = 0.25
"""Of the budget goes on real pictures. The rest goes on pictures pushed towards the substitute's own boundaries."""
PUSH = 0.15
EPOCHS = 5
MAX_BYTES = 4_000_000_000


class Substitute:
    """Iterate over it to train `model`. It starts from `start`, or else from a small untrained network."""

    def __init__(
        self,
        victim: Model,
        frames: Tensor,
        *,
        queries: int,
        answers: Literal["labels", "scores"],
        start: Model | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(victim, Classifier):
            raise InputError(f"--queries trains a substitute for a classifier, and {victim.name} is a {victim.kind}.")
        if queries * frames[0].numel() > MAX_BYTES:
            raise InputError(f"At this input size, --queries can be at most {MAX_BYTES // frames[0].numel():,}.")
        self._victim, self._budget, self._answers = victim, queries, answers
        self._generator, self._step_size = seeded(Stream.WEIGHTS, seed), 1e-4 if start else 2e-3
        self._frames = frames[
            torch.randperm(len(frames), generator=self._generator)[: math.ceil(FIRST_SHARE * queries)]
        ]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.model = _from(start, victim) if start else _small(victim, frames.shape[1])
        self.model.name = f"a substitute ({queries:,} queries for {answers})"
        self.queries = 0

    def __iter__(self) -> Iterator[float]:
        frames, targets = self._frames, self._ask(self._frames)
        while True:
            sized = torch.cat([fitted_to(self.model, some.float()).round().byte() for some in frames.split(64)])
            for _ in fit(
                self.model, sized, targets, epochs=EPOCHS, step_size=self._step_size, generator=self._generator
            ):
                yield self.queries / self._budget
            if self.queries == self._budget:
                return
            rows = torch.randperm(len(frames), generator=self._generator)[: self._budget - self.queries]
            classes = targets[rows] if targets.ndim == 1 else targets[rows].argmax(1)
            pushed = PixelAttack("fgsm", PUSH)(
                self.model, Untargeted(self.model), frames[rows], classes, self._generator
            )
            frames, targets = torch.cat([frames, pushed]), torch.cat([targets, self._ask(pushed)])

    @torch.no_grad()
    def _ask(self, frames: Tensor) -> Tensor:
        """The only place that the victim is run."""
        self.queries += len(frames)
        logits = self._victim(frames)
        return logits.argmax(1) if self._answers == "labels" else logits.softmax(1)


class _Headed(nn.Module):
    """Any model's scores, mapped to another's classes."""

    def __init__(self, body: Model, classes: int) -> None:
        super().__init__()
        self.body, self._read = body.net, body.to_scores
        with torch.no_grad():
            features = body.scores(torch.zeros(1, 3, body.framing.height, body.framing.width)).shape[1]
        self.head = nn.Sequential(nn.LayerNorm(features), nn.Linear(features, classes)).to(body.device)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self._read(self.body(inputs)).to(inputs.dtype))


def _from(start: Model, victim: Model) -> Model:
    if not start.pools:
        raise InputError(f"A substitute cannot start from a {start.kind}. Give a classifier or a backbone.")
    if start.labels == victim.labels:
        return trainable_copy(start)
    keys = ("mean", "std", "input_size", "crop", "resize", "interpolation", "channels")
    options: dict[str, Any] = {key: start.options[key] for key in keys if key in start.options}
    return trainable_copy(Classifier(_Headed(start, len(victim.labels)), labels=victim.labels, **options))


def _small(victim: Model, channels: int) -> Model:
    framing, layers = victim.framing, list[nn.Module]()
    halvings = max(1, round(math.log2(min(framing.height, framing.width) / 7)))
    widths = [channels, *(min(96, 24 * 2**level) for level in range(halvings))]
    for level in range(halvings):
        layers += [nn.Conv2d(widths[level], widths[level + 1], 4, 2, 1), nn.ReLU()]
    features = widths[-1] * (framing.height >> halvings) * (framing.width >> halvings)
    net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, len(victim.labels)))
    return Classifier(
        net.to(victim.device),
        labels=victim.labels,
        mean=0.4,
        std=0.3,
        input_size=(framing.height, framing.width),
        crop=framing.crop,
        resize=framing.resize,
        channels="grey" if channels == 1 else "rgb",
    )
