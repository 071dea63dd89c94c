"""Signs that a model hides its gradient, so that attacks fail while it stays foolable (Athalye et al., 2018)."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from patchgen.attacks.pixels import PixelAttack
from patchgen.evaluation.intervals import Rate
from patchgen.evaluation.pixels import PixelScoring
from patchgen.goals.goal import Goal
from patchgen.models.model import Model
from patchgen.photos.examples import Examples

PHOTOS = 16
UNBOUNDED_SUCCESS = 0.85
CLEAR_GAP = 0.2


def masking_signs(model: Model, goal: Goal, examples: Examples, attack: PixelAttack) -> Iterator[str]:
    """`goal` is untargeted. An alarm does not count as holding here: the question is whether gradients guide."""
    scoring = PixelScoring(model, goal, examples.sample(PHOTOS), alarms=False)

    def success(**changes: object) -> float | None:
        changed = replace(attack, **changes)  # type: ignore[arg-type]
        frames = changed(model, goal, scoring.examples.frames, scoring.reference, torch.Generator().manual_seed(0))
        return scoring.trials(frames).rate().success

    unbounded = success(name="pgd", epsilon=1.0, norm="linf", random_start=False)
    one, many = success(name="fgsm"), success(name="pgd")
    if unbounded is not None and unbounded < UNBOUNDED_SUCCESS:
        yield f"An unbounded attack fails: it works on only {unbounded:.0%} of photos."
    if one is not None and many is not None and one > many + CLEAR_GAP:
        yield f"One step beats many: FGSM works on {one:.0%} of photos and PGD on {many:.0%}."


def transfer_sign(transferred: Rate, direct: Rate | None) -> Iterator[str]:
    if direct is None:
        yield "No attack could be trained through it, since it has no usable gradient."
    elif transferred.low is not None and direct.high is not None and transferred.low > direct.high:
        yield f"Transfer beats white box: {transferred.success:.0%} against {direct.success:.0%}."
