"""What every goal provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor


class Truth(NamedTuple):
    """What is known of some scenes without the model."""

    classes: Tensor
    """(n,), or `photos.UNKNOWN`."""
    boxes: Tensor
    """(n, 4): the object that carries the sticker, or NaN."""

    @classmethod
    def of(cls, classes: Tensor, corners: Tensor | None = None) -> Truth:
        if corners is None:
            return cls(classes, torch.full((len(classes), 4), torch.nan, device=classes.device))
        return cls(classes, torch.cat([corners.amin(1), corners.amax(1)], 1).to(classes.device))

    def at(self, rows: slice | Tensor) -> Truth:
        return Truth(self.classes[rows], self.boxes[rows])


@dataclass(frozen=True)
class Judged:
    """The columns of a trial that one answer decides."""

    success: bool
    predicted: int
    label: str
    confidence: float
    watched: float


class Goal(ABC):
    """`scores` are what `Model.scores` gives, and `answers` what calling the model gives.

    A scene counts only if the model's clean answer does not meet the goal already.
    """

    words: str
    """Completes "the patch should make the model ..."."""
    watches: str
    """What `Judged.watched` is."""
    target: str | int | None = None
    """What the user gave, which names this goal to another model too. With none, success depends on the reference."""
    threshold: float | None = None
    """The score at which the model acts, if it has one."""
    erratic: ClassVar[bool] = False
    """Whether a few views give gradients so much steeper than the rest that training should make them all alike."""
    enrols: ClassVar[bool] = False
    """Whether the reference comes from another photo of the scene's item, not from the clean view."""

    @abstractmethod
    def reference(self, clean: Tensor, truth: Truth) -> Tensor:
        """What each scene is judged against, from the answers with no patch."""

    @abstractmethod
    def loss(self, scores: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        """(n,), lower for a better attack. It does not flatten once the attack succeeds.

        `rivalry`, from 0 to 1, is the weight on lowering what competes with the goal, against raising the goal itself.
        """

    def lure(self, scores: Tensor, reference: Tensor) -> Tensor | float:
        """A further loss that leads a patch somewhere promising, and that training fades out."""
        return 0.0

    def own_loss(self, scores: Tensor, reference: Tensor) -> Tensor:
        """The loss when each frame has an attack of its own."""
        return self.loss(scores, reference, 1)

    @abstractmethod
    def margin(self, scores: Tensor, reference: Tensor) -> Tensor:
        """(n,), above zero where the scores meet the goal."""

    @abstractmethod
    def judge(self, answers: Tensor, reference: Tensor) -> list[Judged]:
        """The test of success."""
