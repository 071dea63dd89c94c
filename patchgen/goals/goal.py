"""What every goal provides."""

from typing import Protocol

from torch import Tensor


class Goal(Protocol):
    """`logits` are (n, classes). `reference` (n,) is each scene's true class or, unlabelled, its clean verdict."""

    @property
    def words(self) -> str:
        """Completes "the patch should make the model ..."."""

    @property
    def target(self) -> str | int | None:
        """The label or index that the user gave, which names this goal to another model too."""

    def loss(self, logits: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        """(n,), lower for a better attack. It does not flatten once the attack succeeds.

        `rivalry`, from 0 to 1, is the weight on lowering what competes with the goal, against raising the goal itself.
        """

    def margin(self, logits: Tensor, reference: Tensor) -> Tensor:
        """(n,), above zero exactly where the attack succeeds."""

    def eligible(self, clean: Tensor, reference: Tensor) -> Tensor:
        """(n,), whether a scene counts, given the class that it gets with no patch."""

    def watched(self, reference: Tensor) -> Tensor:
        """(n,), the class whose probability tells how the attack is doing."""


def split_logits(logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's logit for its class, and the rows with that class struck out."""
    return logits.gather(1, classes[:, None])[:, 0], logits.scatter(1, classes[:, None], -float("inf"))
