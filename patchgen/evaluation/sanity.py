"""Whether a classifier is being fed what it was trained on, and if not, the likely cause."""

from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from patchgen.errors import InputError
from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.models.labels import short_name
from patchgen.models.model import Model
from patchgen.photos.examples import Examples
from patchgen.photos.photos import UNKNOWN

SOUND = 0.75
CLEAR_GAIN = 0.2
TRIAL_PHOTOS = 48
_SCALES: dict[str, dict[str, Any]] = {
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225": {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "--mean 0 --std 1": {"mean": 0, "std": 1},
    "--mean 0.5 --std 0.5": {"mean": 0.5, "std": 0.5},
    "--mean 0 --std 0.003922 (values up to 255)": {"mean": 0, "std": 1 / 255},
}


def checked_accuracy(model: Model, examples: Examples) -> Rate:
    """Accuracy on the labelled examples. Near chance, or far below what another set-up gives, it is an error."""
    labelled = examples.classes != UNKNOWN
    if not labelled.any():
        return rate_of([])
    frames, truth = examples.frames[labelled], examples.classes[labelled]
    said = _verdicts(model, frames)
    units = [unit for unit, has_label in zip(examples.units, labelled.tolist(), strict=True) if has_label]
    accuracy = rate_of(zip(units, (said == truth).tolist(), strict=True))
    share = accuracy.success or 0
    if share >= SOUND:
        return accuracy
    rows = torch.randperm(len(frames), generator=torch.Generator().manual_seed(0))[:TRIAL_PHOTOS]
    cause = _label_order(model, said, truth, share) or _preprocessing(model, frames[rows], said[rows], truth[rows])
    if cause or share <= min(0.62, 0.05 + 1.25 / len(model.labels)):
        raise InputError(
            f"With no patch, {model.name} is right on only {accuracy} of the labelled photos, so an audit would mean "
            "nothing. " + (cause or "Check its preprocessing (mean, std, channels, input_size) and its label order.")
        )
    return accuracy


def _label_order(model: Model, said: Tensor, truth: Tensor, share: float) -> str | None:
    present = truth.unique()
    if len(truth) < 4 * len(present):  # With a photo or two for each class, any order can be made to fit.
        return None
    table = torch.stack([said[truth == index].bincount(minlength=len(model.labels)) for index in present]).numpy()
    rows, columns = linear_sum_assignment(table, maximize=True)
    if (best := table[rows, columns].sum() / len(truth)) < max(SOUND, share + CLEAR_GAIN):
        return None
    pairs = sorted(
        (int(column), short_name(model.labels[present[row]])) for row, column in zip(rows, columns, strict=True)
    )
    order = ", ".join(f"{index} is {name}" for index, name in pairs[:10])
    return (
        f"The label order is the likely cause: it is right on {best:.0%} if output {order}. Put --labels in that order."
    )


def _preprocessing(model: Model, frames: Tensor, said: Tensor, truth: Tensor) -> str | None:
    trials = {flags: scale for flags, scale in _SCALES.items() if model.channels != "grey" or "," not in flags}
    if model.channels != "grey":
        other = "rgb" if model.channels == "bgr" else "bgr"
        swapped = {f"--channels {other} {flags}": scale | {"channels": other} for flags, scale in trials.items()}
        trials = {f"--channels {other}": {"channels": other}} | trials | swapped
    shares = {
        flags: float((_verdicts(model.changed(**options), frames) == truth).float().mean())
        for flags, options in trials.items()
    }
    best = max(shares, key=shares.__getitem__)
    if shares[best] < max(0.6, float((said == truth).float().mean()) + CLEAR_GAIN):
        return None
    return f"Its preprocessing is the likely cause: it is right on {shares[best]:.0%} with {best}."


@torch.no_grad()
def _verdicts(model: Model, frames: Tensor) -> Tensor:
    return model(frames).argmax(1)
