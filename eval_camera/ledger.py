"""A session's rows, and the decisions about them that have to wait until it ends."""

import tempfile
import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from eval_camera.frames import SessionError
from eval_camera.takes import Take
from patchgen.evaluation.judging import counts, judge
from patchgen.evaluation.trials import Trial, Trials
from patchgen.goals.goal import Goal, Judged, Truth
from patchgen.models.defence import Alarm
from patchgen.models.model import Model, Sighted
from patchgen.photos.photos import UNKNOWN

_REJUDGED = 256


@dataclass(frozen=True)
class Verdict:
    """One model's answer for one frame."""

    model: str
    sighted: list[Sighted]
    watched: float
    success: bool
    alarm: Alarm | None


class Ledger:
    """For one model. A frame is judged against the clean scene, which may be shown later.

    So, for a goal with no target, answers wait in a temporary file and are judged again at the end.
    """

    def __init__(self, model: Model, goal: Goal, truth: int | None, earlier: Trials, prefix: str) -> None:
        self.model, self.goal, self._truth, self._prefix = model, goal, truth, prefix
        self._rows: list[tuple[Take, Trial]] = []
        self._clean: Counter[int] = Counter()
        self._examples: dict[int, Tensor] = {}
        """A clean answer for each verdict that the clean scene has had."""
        # An earlier session's clean takes are of this scene only if the user gave both the same label.
        self._earlier = earlier.where(model=model.name, arm="clean", truth=truth) if truth is not None else Trials()
        self._waiting = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._waiting.close)

    def enter(self, answer: Tensor, alarm: Alarm | None, take: Take | None, columns: Mapping[str, Any]) -> Verdict:
        """Judge one frame's answer (1, ...), and keep its row if it is in a take."""
        self._latest = answer = answer.float()
        (judged,) = judge(self.model, self.goal, answer, self._reference(), [alarm])
        if take:
            if self.goal.target is None:
                self._put_by(answer)
            row = Trial("camera", arm=take.arm, unit="", eligible=True, truth=self._truth, **judged, **columns)
            self._rows.append((take, row))
            if take.arm == "clean":
                self._clean[row.predicted] += 1
                self._examples.setdefault(row.predicted, answer.clone())
        sighted = self.model.sighted(answer[0]) or [Sighted(judged["label"], max(0, judged["watched"]))]
        return Verdict(self.model.name, sighted, judged["watched"], judged["success"], alarm)

    def trials(self) -> list[Trial]:
        if not self._rows:
            return []
        rows = [row for _, row in self._rows]
        if self.goal.target is None:
            pairs = zip(rows, self._rejudged(), strict=True)
            rows = [
                replace(row, success=new.success and not row.alarm, watched=new.watched, confidence=new.confidence)
                for row, new in pairs
            ]
        eligible = self._counts()
        return [
            replace(
                row,
                arm=take.arm,
                unit=f"{self._prefix}take {take.number}",
                eligible=eligible,
                on_card=take.card_seen_s is not None,
            )
            for (take, _), row in zip(self._rows, rows, strict=True)
        ]

    def _counts(self) -> bool:
        if self._clean:
            return counts(self.goal, self._usual(), self._reference())[0]
        if self._earlier:
            return 2 * len(self._earlier.where(success=True)) < len(self._earlier)
        return self.goal.target is not None  # Nothing shows that the model was right before.

    def _usual(self) -> Tensor:
        return self._examples[self._clean.most_common(1)[0][0]] if self._clean else self._latest

    def _reference(self) -> Tensor:
        truth = Truth.of(torch.tensor([UNKNOWN if self._truth is None else self._truth]))
        return self.goal.reference(self._usual(), truth)

    def _put_by(self, answer: Tensor) -> None:
        content = answer.numpy().tobytes()
        try:
            if self._waiting.write(content) != len(content):
                raise OSError
        except OSError as error:
            raise SessionError("The disk that holds temporary files is full. Free some space.") from error

    def _rejudged(self) -> list[Judged]:
        reference, shape, size = self._reference(), self._latest.shape[1:], 4 * self._latest.numel()
        self._waiting.seek(0)
        judged = []
        while len(content := self._waiting.read(_REJUDGED * size)) >= size:
            count = len(content) // size
            answers = torch.frombuffer(bytearray(content[: count * size]), dtype=torch.float32).view(count, *shape)
            judged += self.goal.judge(answers, reference.expand(count, *reference.shape[1:]))
        return judged
