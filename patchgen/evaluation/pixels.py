"""Scoring pixel attacks, on 8-bit frames and the untouched model."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.evaluation.judging import counts, judge, scene_columns
from patchgen.evaluation.trials import Arm, Trial, Trials
from patchgen.goals.goal import Goal, Truth
from patchgen.models.model import Model
from patchgen.photos.examples import Examples
from patchgen.settings.situation import Situation
from patchgen.world.render import World
from patchgen.world.views import Stream, seeded

MOST_REPRINTS = 300
_LEVELS = torch.tensor([0.02, 0.98])
_KINDLY_HELD = {"roll_deg": (-3, 3), "tilt_deg": (0, 10)}


class PixelScoring:
    def __init__(self, model: Model, goal: Goal, examples: Examples, *, alarms: bool = True) -> None:
        self.model, self.goal, self.examples, self._alarms = model, goal, examples, alarms
        self.clean = self.answers(examples.frames)
        self.reference = goal.reference(self.clean, Truth.of(examples.classes))
        self._shared = scene_columns(goal, self.clean, self.reference, examples.classes, examples.names, examples.units)

    @torch.no_grad()
    def answers(self, frames: Tensor) -> Tensor:
        return self.model(frames)

    def trials(self, frames: Tensor | None = None, answers: Tensor | None = None, **columns: Any) -> Trials:
        """Of attacked frames, in the arm "patch", or with none of the clean ones."""
        arm: Arm = "clean" if frames is None else "patch"
        if frames is None:
            frames, answers = self.examples.frames, self.clean
        answers = self.answers(frames) if answers is None else answers
        alarms = self.model.alarms(frames) if self._alarms else [None] * len(frames)
        judged = judge(self.model, self.goal, answers, self.reference, alarms)
        return Trials(
            Trial("simulated", arm=arm, **answer, **shared, **columns)
            for answer, shared in zip(judged, self._shared, strict=True)
        )

    @torch.no_grad()
    def survival(self, frames: Tensor, trials: Trials) -> Rate:
        """Of frames that fooled the model, the share that still do when printed and filmed square on, filling the view.

        One counts only if its original, printed and filmed alike, does not.
        """
        rows = [row for row, trial in enumerate(trials) if trial.eligible and trial.success][
            : min(MOST_REPRINTS, 4 * self.model.batch_size)
        ]
        if not rows:
            return rate_of([])
        original, attacked = (self._reprinted(each[rows]) for each in (self.examples.frames, frames))
        judged = judge(self.model, self.goal, self.model(attacked), self.reference[rows], self.model.alarms(attacked))
        fair = counts(self.goal, self.model(original), self.reference[rows])
        outcomes = zip(rows, judged, fair, strict=True)
        return rate_of((self.examples.units[row], each["success"]) for row, each, is_fair in outcomes if is_fair)

    def _reprinted(self, frames: Tensor) -> Tensor:
        """The attacker is given every chance: the contrast that paper loses is put back."""
        (height, width), frames = frames.shape[2:], frames.expand(-1, 3, -1, -1)
        world = World(Situation(size=(0.1, 0.1), world=_KINDLY_HELD), self.model.framing, height / width)
        views = world.draw(len(frames), seeded(Stream.EVALUATION, 0))
        middle, alpha = torch.tensor([width, height]).expand(len(frames), 2) / 2, torch.ones(1, 1, height, width)
        views = replace(views, width_px=torch.full_like(views.width_px, width), centre_px=middle)
        filmed = world.expose(world.prepare(views, torch.zeros_like(frames), alpha), frames / 255, alpha)
        (dark, light), (black, white) = (
            each.flatten(1).quantile(_LEVELS, 1)[..., None, None, None] for each in (filmed, frames / 255)
        )
        return (black + (filmed - dark) * (white - black) / (light - dark + 1e-3)).clamp(0, 1)


def held(trials: Trials) -> Rate:
    """Accuracy, from an untargeted goal's trials: the share of all frames on which it is not met."""
    return rate_of((row.unit, not row.success) for row in trials)
