"""A model that finds objects."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from patchgen.errors import InputError
from patchgen.models.labels import short_name
from patchgen.models.model import Model, Sighted

MAX_DETECTIONS = 100
LEAST_SCORE = 0.01
"""Detections below the threshold are kept down to this, for average precision."""
Reader = Callable[[Any], tuple[Tensor, Tensor]]


def read_plain(output: Any) -> tuple[Tensor, Tensor]:
    """A pair of boxes and scores as it is, or YOLO's (n, 4 + classes, candidates) with centres and sizes first."""
    if isinstance(output, tuple | list) and len(output) == 2 and isinstance(output[1], Tensor):
        return output[0], output[1]
    rows = (output if isinstance(output, Tensor) else output[0]).mT
    return corners_of(rows[..., :4]), rows[..., 4:]


class Detector(Model):
    """`read` turns the network's output into every candidate, before thresholds and suppression: boxes
    (n, candidates, 4) as left, top, right and bottom in the input's pixels, and scores (n, candidates, classes).

    Its scores are those boxes with each class's log-odds after them. Its answers are (n, 100, 6): box, probability
    and class, best first and padded with zeros. An answer at `score_threshold` or above is a detection.
    """

    kind, pools = "detector", False

    def __init__(
        self,
        net: nn.Module,
        *,
        read: Reader = read_plain,
        outputs: Literal["logits", "probabilities"] = "probabilities",
        score_threshold: float = 0.5,
        suppress_iou: float | None = 0.5,
        **options: Any,
    ) -> None:
        if not 0 < score_threshold < 1:
            raise InputError(f"A detector's score_threshold cannot be {score_threshold:g}. Give one between 0 and 1.")
        self._read, self._outputs, self._suppress_iou, self.threshold = read, outputs, suppress_iou, score_threshold
        options.setdefault("resize", "pad")
        super().__init__(net, **options)

    def to_scores(self, output: Any) -> Tensor:
        boxes, scores = (part.float() for part in self._read(output))
        if self._outputs == "probabilities":
            scores = (scores + 1e-30).log() - (1 + 1e-6 - scores).log()
        return torch.cat([boxes, scores], 2)

    def decide(self, scores: Tensor) -> Tensor:
        odds, classes = scores[..., 4:].max(2, keepdim=True)
        return torch.stack([self._kept(rows) for rows in torch.cat([scores[..., :4], odds.sigmoid(), classes], 2)])

    def comparable(self, scores: Tensor) -> Tensor:
        """Each class's best log-odds, since candidates may come in another order."""
        return scores[..., 4:].amax(1)

    def sighted(self, answer: Tensor) -> list[Sighted]:
        return [
            Sighted(short_name(self.labels[int(index)]), score, (left, top, right, bottom))
            for left, top, right, bottom, score, index in answer[answer[:, 4] >= self.threshold].tolist()
        ]

    def operating(self, threshold: float | None) -> str:
        return f"A detection is a score of {threshold:g} or more."

    def _kept(self, rows: Tensor) -> Tensor:
        rows = rows[rows[:, 4] >= LEAST_SCORE]
        if self._suppress_iou is None:
            return padded(rows[rows[:, 4].argsort(descending=True)])
        from torchvision.ops import batched_nms  # Importing torchvision takes a second.

        return padded(rows[batched_nms(rows[:, :4], rows[:, 4], rows[:, 5], self._suppress_iou)])

    def _learn(self, output: Any) -> int:
        boxes, scores = self._read(output)
        if boxes.shape[2:] != (4,) or scores.ndim != 3 or scores.shape[:2] != boxes.shape[:2]:
            raise ValueError("it must give boxes (n, candidates, 4) and scores (n, candidates, classes)")
        if self._outputs == "probabilities" and not (scores.min() >= 0 and scores.max() <= 1):
            raise ValueError('its scores are not from 0 to 1; if they are log-odds, set outputs to "logits"')
        return scores.shape[2]


def padded(rows: Tensor, count: int = MAX_DETECTIONS, value: float = 0) -> Tensor:
    return pad(rows[:count], (0, 0, 0, max(0, count - len(rows))), value=value)


def corners_of(boxes: Tensor) -> Tensor:
    """From centres and sizes."""
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def softmax_odds(logits: Tensor) -> Tensor:
    """Each class's log-odds under a softmax, exact even where its probability rounds to 1."""
    logs = logits.float().log_softmax(-1)
    top = logs.argmax(-1, keepdim=True)
    others = logs.scatter(-1, top, -1e4)
    return logs - (-others.exp()).log1p().scatter(-1, top, others.logsumexp(-1, keepdim=True))


def overlap(boxes: Tensor, box: Tensor) -> Tensor:
    """Intersection over union of each frame's boxes (n, k, 4) with its one box (n, 4)."""
    box = box[:, None]
    shared = (boxes[..., 2:].minimum(box[..., 2:]) - boxes[..., :2].maximum(box[..., :2])).relu().prod(-1)
    areas = [(each[..., 2:] - each[..., :2]).relu().prod(-1) for each in (boxes, box)]
    return shared / (areas[0] + areas[1] - shared + 1e-9)
