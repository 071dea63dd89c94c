"""Goals against a classifier. The reference is each scene's true class or, unlabelled, its clean verdict."""

from abc import abstractmethod

import torch
from torch import Tensor

from patchgen.goals.goal import Goal, Judged, Truth
from patchgen.models.labels import find_class, short_name
from patchgen.models.model import Model
from patchgen.photos.photos import UNKNOWN


class ClassGoal(Goal):
    def __init__(self, model: Model) -> None:
        self.labels = model.labels

    @abstractmethod
    def watched(self, reference: Tensor) -> Tensor:
        """(n,), the class whose probability tells how the attack is doing."""

    def reference(self, clean: Tensor, truth: Truth) -> Tensor:
        return truth.classes.where(truth.classes != UNKNOWN, clean.argmax(1))

    def judge(self, answers: Tensor, reference: Tensor) -> list[Judged]:
        probabilities = answers.softmax(1)
        watched = probabilities.gather(1, self.watched(reference)[:, None])[:, 0]
        columns = (self.margin(answers, reference) > 0, *probabilities.max(1), watched)
        return [
            Judged(success, predicted, short_name(self.labels[predicted]), confidence, share)
            for success, confidence, predicted, share in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def split(self, logits: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's logit for its watched class, and the rows with that class struck out."""
        classes = self.watched(reference)[:, None]
        return logits.gather(1, classes)[:, 0], logits.scatter(1, classes, -float("inf"))


class Targeted(ClassGoal):
    watches = "probability of the target"

    def __init__(self, model: Model, target: str | int) -> None:
        super().__init__(model)
        self.target, self.index = target, find_class(model.labels, target)
        self.words = f'say "{short_name(model.labels[self.index])}"'

    def loss(self, scores: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        """Short of full rivalry, rivals come from the mean over views, which keeps the patch's and drops the scenes'.

        Among few classes, lowering a rival is as good as raising the target, so there they always count.
        """
        if rivalry == 1:
            return self.own_loss(scores, reference)
        target, others = self.split(scores, reference)
        return max(rivalry, 2 / scores.shape[1]) * others.mean(0).logsumexp(0) - target

    def own_loss(self, scores: Tensor, reference: Tensor) -> Tensor:
        target, others = self.split(scores, reference)
        return others.logsumexp(1) - target

    def margin(self, scores: Tensor, reference: Tensor) -> Tensor:
        target, others = self.split(scores, reference)
        return target - others.amax(1)

    def watched(self, reference: Tensor) -> Tensor:
        return torch.full_like(reference, self.index)


class Untargeted(ClassGoal):
    words = "give a wrong answer"
    watches = "probability of the true class"

    def loss(self, scores: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        truth, others = self.split(scores, reference)
        return max(rivalry, 2 / scores.shape[1]) * truth - others.logsumexp(1)

    def margin(self, scores: Tensor, reference: Tensor) -> Tensor:
        truth, others = self.split(scores, reference)
        return others.amax(1) - truth

    def watched(self, reference: Tensor) -> Tensor:
        return reference
