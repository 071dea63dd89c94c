"""Make the model say anything but the truth."""

from dataclasses import dataclass

from torch import Tensor

from patchgen.goals.goal import split_logits


@dataclass(frozen=True)
class Untargeted:
    target: None = None

    @property
    def words(self) -> str:
        return "give a wrong answer"

    def loss(self, logits: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        truth, others = split_logits(logits, reference)
        return max(rivalry, 2 / logits.shape[1]) * truth - others.logsumexp(1)

    def margin(self, logits: Tensor, reference: Tensor) -> Tensor:
        truth, others = split_logits(logits, reference)
        return others.amax(1) - truth

    def eligible(self, clean: Tensor, reference: Tensor) -> Tensor:
        return clean == reference

    def watched(self, reference: Tensor) -> Tensor:
        return reference
