"""Make the model say one chosen class."""

from dataclasses import dataclass

import torch
from torch import Tensor

from patchgen.goals.goal import split_logits


@dataclass(frozen=True)
class Targeted:
    index: int
    label: str
    target: str | int | None = None

    @property
    def words(self) -> str:
        return f'say "{self.label}"'

    def loss(self, logits: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        """Rivals are taken from the mean over views, which keeps those that the patch raises and drops the scenes'.

        Among few classes, lowering a rival is as good as raising the target, so there they always count.
        """
        target, others = split_logits(logits, self.watched(reference))
        return max(rivalry, 2 / logits.shape[1]) * others.mean(0).logsumexp(0) - target

    def margin(self, logits: Tensor, reference: Tensor) -> Tensor:
        target, others = split_logits(logits, self.watched(reference))
        return target - others.amax(1)

    def eligible(self, clean: Tensor, reference: Tensor) -> Tensor:
        return clean != self.index

    def watched(self, reference: Tensor) -> Tensor:
        return torch.full_like(reference, self.index)
