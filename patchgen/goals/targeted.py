"""Make the model say one chosen class."""

from dataclasses import dataclass

import torch
from torch import Tensor

from patchgen.goals.goal import split_logits

RIVAL_WEIGHT = 0.5
"""Raising the target matters more than lowering its rivals: most rivals come from the scene, out of the patch's reach."""


@dataclass(frozen=True)
class Targeted:
    index: int
    label: str

    @property
    def words(self) -> str:
        return f'say "{self.label}"'

    def loss(self, logits: Tensor, reference: Tensor) -> Tensor:
        target, others = split_logits(logits, self.watched(reference))
        return RIVAL_WEIGHT * others.logsumexp(1) - target

    def margin(self, logits: Tensor, reference: Tensor) -> Tensor:
        target, others = split_logits(logits, self.watched(reference))
        return target - others.amax(1)

    def eligible(self, clean: Tensor, reference: Tensor) -> Tensor:
        return clean != self.index

    def watched(self, reference: Tensor) -> Tensor:
        return torch.full_like(reference, self.index)
