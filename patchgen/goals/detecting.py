"""Goals against a detector. The reference (n, 5) is the carrier's box, or NaN for anywhere, and then its class."""

import math
from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import softplus

from patchgen.goals.goal import Goal, Judged, Truth
from patchgen.models.detector import Detector, overlap
from patchgen.models.labels import find_class, short_name
from patchgen.photos.photos import UNKNOWN

ON_OBJECT = 0.5
"""A detection is of the object if their intersection over union is at least this."""
NEAR_OBJECT = 0.35
"""Training also works on candidates that a small shift would put on the object."""
SPARE_ODDS = 3.0
DECOYS = 6.0
_AWAY = 30.0


class DetectionGoal(Goal):
    erratic = True
    sign: int
    """1 if the goal wants a detection, and -1 if it wants none."""

    def __init__(self, model: Detector) -> None:
        self.labels, self.threshold, self._least = model.labels, model.threshold, model.threshold
        self._least_odds = math.log(model.threshold / (1 - model.threshold))

    @abstractmethod
    def concerns(self, classes: Tensor, reference: Tensor) -> Tensor:
        """Whether each of `classes`, (n or 1, k), matters to each scene."""

    def reference(self, clean: Tensor, truth: Truth) -> Tensor:
        found = (clean[..., 4] + _nearness(clean, truth.boxes).ge(ON_OBJECT)).argmax(1)
        seen = clean[torch.arange(len(clean), device=clean.device), found, 5]
        return torch.cat([truth.boxes, seen.where(truth.classes == UNKNOWN, truth.classes)[:, None]], 1)

    def loss(self, scores: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        """It eases off well past the threshold, which leaves the patch to the views that it has not won yet."""
        odds = self._odds(scores, reference, NEAR_OBJECT).logsumexp(1)
        return softplus(SPARE_ODDS - self.sign * (odds - self._least_odds))

    def margin(self, scores: Tensor, reference: Tensor) -> Tensor:
        return self.sign * (self._odds(scores, reference, ON_OBJECT).amax(1) - self._least_odds).clamp(-10, 10)

    def judge(self, answers: Tensor, reference: Tensor) -> list[Judged]:
        there = answers[..., 4] * (_nearness(answers, reference[:, :4]) >= ON_OBJECT)
        watched = (there * self.concerns(answers[..., 5], reference)).amax(1)
        best, rows = there.max(1)
        classes = answers[..., 5].gather(1, rows[:, None])[:, 0].long().where(best >= self._least, UNKNOWN)
        return [
            Judged(
                success=(score >= self._least) == (self.sign > 0),
                predicted=index,
                label="nothing" if index == UNKNOWN else short_name(self.labels[index]),
                confidence=score if self.sign > 0 else 1 - score,
                watched=score,
            )
            for score, index in zip(watched.tolist(), classes.tolist(), strict=True)
        ]

    def _odds(self, scores: Tensor, reference: Tensor, least_overlap: float) -> Tensor:
        """(n, candidates): each one's best log-odds among the classes that matter, far lower off the object."""
        matters = self.concerns(torch.arange(len(self.labels), device=scores.device)[None], reference)
        nearness = _nearness(scores.detach(), reference[:, :4])
        off = (nearness < least_overlap) * (2 - nearness)
        return (scores[..., 4:] - 1e4 * ~matters[:, None]).amax(2) - _AWAY * off


class Hide(DetectionGoal):
    """On an object, nothing of any class may be detected there. Otherwise, nothing of the main object's class."""

    sign, watches = -1, "score of the object"

    def __init__(self, model: Detector, *, on_object: bool) -> None:
        super().__init__(model)
        self.words = "miss the object that carries it" if on_object else "miss the scene's main object"

    def lure(self, scores: Tensor, reference: Tensor) -> Tensor:
        """A patch full of false objects breaks the real one up, and gives a far steadier gradient than hiding does."""
        others = _nearness(scores.detach(), reference[:, :4]) < NEAR_OBJECT
        return -DECOYS * (scores[..., 4:].amax(2) * others).mean(1)

    def concerns(self, classes: Tensor, reference: Tensor) -> Tensor:
        return (classes == reference[:, 4:]) | reference[:, :1].isfinite()


class Conjure(DetectionGoal):
    """The target is detected: in the carrier's place, which changes its class, or else anywhere."""

    sign, watches = 1, "score of the target"

    def __init__(self, model: Detector, target: str | int, *, on_object: bool) -> None:
        super().__init__(model)
        self.target, self.index = target, find_class(model.labels, target)
        name = short_name(model.labels[self.index])
        self.words = f'call the object that carries it "{name}"' if on_object else f'detect a false "{name}"'

    def concerns(self, classes: Tensor, reference: Tensor) -> Tensor:
        return classes == self.index


def _nearness(rows: Tensor, boxes: Tensor) -> Tensor:
    return overlap(rows[..., :4], boxes).nan_to_num(1.0)
