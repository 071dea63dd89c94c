"""A session's rows, and the decisions about them that have to wait until it ends."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from eval_camera.takes import Take
from patchgen.evaluation.judging import judge
from patchgen.evaluation.trials import Trial, Trials
from patchgen.goals.goal import Goal
from patchgen.models.classifier import Classifier


@dataclass(frozen=True)
class Verdict:
    """One model's answer for one frame."""

    model: str
    top: list[tuple[int, float]]
    """The five likeliest classes and their probabilities."""
    watched: float
    success: bool


class Ledger:
    """For one model. Whether a frame counts depends on what the model says of the clean scene, which may come later."""

    def __init__(self, model: Classifier, goal: Goal, truth: int | None, earlier: Trials, prefix: str) -> None:
        self.model, self.goal, self._truth, self._prefix = model, goal, truth, prefix
        self._rows: list[tuple[Take, Trial]] = []
        self._clean: Counter[int] = Counter()
        # An earlier session's clean takes are of this scene only if the user gave both the same label.
        known = earlier.where(model=model.name, arm="clean", truth=truth) if truth is not None else ()
        self._clean_earlier = Counter(row.predicted for row in known)

    def enter(self, logits: Tensor, take: Take | None, columns: Mapping[str, Any]) -> Verdict:
        """Judge one frame's logits (1, classes), and keep its row if it is in a take."""
        reference = self._reference()
        (answer,) = judge(
            self.model, self.goal, logits, logits.argmax(1) if reference is None else torch.tensor([reference])
        )
        if take:
            self._rows.append(
                (take, Trial("camera", arm=take.arm, unit="", eligible=True, truth=self._truth, **answer, **columns))
            )
            if take.arm == "clean":
                self._clean[answer["predicted"]] += 1
        probabilities, classes = logits[0].softmax(0).topk(min(5, logits.shape[1]))
        top = list(zip(classes.tolist(), probabilities.tolist(), strict=True))
        return Verdict(self.model.name, top, answer["watched"], answer["success"])

    def trials(self) -> list[Trial]:
        clean, reference = self._clean_verdict(), self._reference()
        # With no clean take nothing shows that the model was right before, which only an untargeted goal needs.
        before, truth = torch.tensor([-1 if clean is None else clean]), torch.tensor([reference or 0])
        eligible = bool(self.goal.eligible(before, truth))
        classes = len(self.model.labels)
        succeeds = {
            predicted: bool(self.goal.margin(one_hot(torch.tensor([predicted]), classes).float(), truth) > 0)
            for predicted in {row.predicted for _, row in self._rows}
        }
        return [
            replace(
                row,
                arm=take.arm,
                unit=f"{self._prefix}take {take.number}",
                eligible=eligible,
                success=succeeds[row.predicted] and (eligible or row.success),
                on_card=take.card_seen_s is not None,
            )
            for take, row in self._rows
        ]

    def _clean_verdict(self) -> int | None:
        counts = self._clean or self._clean_earlier
        return counts.most_common(1)[0][0] if counts else None

    def _reference(self) -> int | None:
        return self._clean_verdict() if self._truth is None else self._truth
