"""What every goal provides."""

from typing import Protocol

from torch import Tensor


class Goal(Protocol):
    """`logits` are (n, classes). `reference` (n,) is each scene's true class or, unlabelled, its clean verdict."""

    @property
    def words(self) -> str:
        """Completes "the patch should make the model ..."."""

    def loss(self, logits: Tensor, reference: Tensor) -> Tensor:
        """(n,), lower for a better attack. It does not flatten once the attack succeeds."""

    def margin(self, logits: Tensor, reference: Tensor) -> Tensor:
        """(n,), above zero exactly where the attack succeeds."""

    def eligible(self, clean: Tensor, reference: Tensor) -> Tensor:
        """(n,), whether a scene counts, given the class that it gets with no patch."""

    def watched(self, reference: Tensor) -> Tensor:
        """(n,), the class whose probability tells how the attack is doing."""


def split_logits(logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's logit for its class, and the rows with that class struck out. Both are centred on the row's mean."""
    centred = logits - logits.mean(1, keepdim=True)
    return centred.gather(1, classes[:, None])[:, 0], centred.scatter(1, classes[:, None], -float("inf"))
