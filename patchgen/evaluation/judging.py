"""From a model's logits to rows of trials. Simulation and camera share this, so they count success alike."""

from typing import Any

from torch import Tensor

from patchgen.goals.goal import Goal
from patchgen.models.classifier import Classifier
from patchgen.models.labels import short_name


def judge(model: Classifier, goal: Goal, logits: Tensor, reference: Tensor) -> list[dict[str, Any]]:
    """For each row of `logits`, the columns of a `Trial` that the model's answer decides."""
    logits, reference = logits.cpu(), reference.cpu()
    probabilities = logits.softmax(1)
    confidence, predicted = probabilities.max(1)
    columns = {
        "success": (goal.margin(logits, reference) > 0).tolist(),
        "predicted": predicted.tolist(),
        "label": [short_name(model.labels[index]) for index in predicted.tolist()],
        "confidence": confidence.tolist(),
        "watched": probabilities.gather(1, goal.watched(reference)[:, None])[:, 0].tolist(),
    }
    return [dict(zip(columns, row, strict=True), model=model.name) for row in zip(*columns.values(), strict=True)]
