"""From a model's answers to rows of trials. Simulation and camera share this, so they count success alike."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from patchgen.goals.goal import Goal
from patchgen.models.defence import Alarm
from patchgen.models.model import Model
from patchgen.photos.photos import UNKNOWN


def judge(
    model: Model, goal: Goal, answers: Tensor, reference: Tensor, alarms: Sequence[Alarm | None]
) -> list[dict[str, Any]]:
    """For each answer, the columns of a `Trial` that it decides. An attack that raises the alarm has failed."""
    return [
        vars(judged)
        | {"model": model.name}
        | ({"success": judged.success and not alarm.raised} | _columns(alarm) if alarm else {})
        for judged, alarm in zip(goal.judge(answers.cpu(), reference.cpu()), alarms, strict=True)
    ]


def counts(goal: Goal, clean: Tensor, reference: Tensor) -> list[bool]:
    """Whether each scene counts: it does not if the model meets the goal with no attack."""
    return [not judged.success for judged in goal.judge(clean.cpu(), reference.cpu())]


def scene_columns(
    goal: Goal, clean: Tensor, reference: Tensor, classes: Tensor, names: Sequence[str], units: Sequence[str]
) -> list[dict[str, Any]]:
    """For each scene, the columns of a `Trial` that all of its arms share."""
    return [
        {"eligible": eligible, "truth": None if true == UNKNOWN else true, "scene": name, "unit": unit}
        for eligible, true, name, unit in zip(
            counts(goal, clean, reference), classes.tolist(), names, units, strict=True
        )
    ]


def _columns(alarm: Alarm) -> dict[str, Any]:
    return {"suspicion": alarm.probability, "alarm": alarm.raised}
