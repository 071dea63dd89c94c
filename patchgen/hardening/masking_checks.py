"""Signs that a model hides its gradient, so that attacks fail while it stays foolable (Athalye et al., 2018)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from patchgen.attacks.pixels import PixelAttack
from patchgen.evaluation.intervals import Rate
from patchgen.evaluation.pixels import PixelScoring
from patchgen.goals.goal import Goal
from patchgen.models.model import Model
from patchgen.photos.examples import Examples

PHOTOS = 16
UNBOUNDED_SUCCESS = 0.85
CLEAR_GAP = 0.2
MISLEADING = 0.75


def masking_signs(model: Model, goal: Goal, examples: Examples, attack: PixelAttack) -> Iterator[str]:
    """`goal` is untargeted. An alarm does not count as holding here: the question is whether gradients guide."""
    scoring = PixelScoring(model, goal, examples.sample(PHOTOS), alarms=False)

    clean, generator = scoring.examples.frames, torch.Generator().manual_seed(0)

    def attacked(**changes: Any) -> Tensor:
        return replace(attack, **changes)(model, goal, clean, scoring.reference, generator)

    def success(frames: Tensor) -> float | None:
        return scoring.trials(frames).rate().success

    stepped = attacked(name="fgsm")
    forwards = scoring.trials(stepped)
    one, many = forwards.rate().success, success(attacked(name="pgd"))
    unbounded = success(attacked(name="pgd", epsilon=1.0, norm="linf", scatter=0.03))
    backwards = (2 * clean.int() - stepped).clamp(0, 255).byte()
    pairs = zip(forwards, scoring.trials(backwards), strict=True)
    if sum(along.watched > against.watched for along, against in pairs) > MISLEADING * len(clean) >= 6:
        yield "The gradient misleads: a step against it harms the model more than a step along it."
    if unbounded is not None and unbounded < UNBOUNDED_SUCCESS:
        yield f"An unbounded attack fails: it works on only {unbounded:.0%} of photos."
    if one is not None and many is not None and one > many + CLEAR_GAP:
        yield f"One step beats many: FGSM works on {one:.0%} of photos and PGD on {many:.0%}."


def transfer_sign(transferred: Rate, direct: Rate | None) -> Iterator[str]:
    if direct is None:
        yield "No attack could be trained through it, since it has no usable gradient."
    elif transferred.low is not None and direct.high is not None and transferred.low > direct.high:
        yield f"Transfer beats white box: {transferred.success:.0%} against {direct.success:.0%}."
