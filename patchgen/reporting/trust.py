"""Whether a low result can be believed. A failed attack is not a robust model."""

from collections.abc import Iterator
from dataclasses import dataclass

from patchgen.evaluation.intervals import Rate
from patchgen.reporting.records import AuditRecord, RunRecord

LOW_SUCCESS = 0.5
"""Below this, a result counts for the model only if the attack is shown to be strong."""
LARGER_PATCH_SUCCESS = 0.8
NEAR_CHANCE = 1.5


@dataclass(frozen=True)
class Check:
    name: str
    """What must hold."""
    passed: bool
    cause: str
    remedy: str
    """The last two are for when it does not."""


def checks(record: RunRecord, audit: AuditRecord | None, model: str, rate: Rate | None) -> Iterator[Check]:
    """Those that apply. If all pass, the attack was strong."""
    training, scored = record.training, record.evaluations[-1]
    if audit:
        yield Check("Gradients reach the input", not audit.failure, audit.failure or "", "")
    if training is None or training.outcome is None:
        if not audit:
            cause = "This patch was not trained here, so its failure says little about the model."
            yield Check("The patch was trained here", False, cause, "Run `patchgen train`.")
        return
    yield Check(
        "The attack had the model itself",
        model in training.models,
        f"The patch was not trained against {model}.",
        "Train one against it, in its PyTorch form.",
    )
    yield Check(
        "It was scored as it was trained",
        not scored.off_brief,
        f"The patch was scored with another {' and '.join(scored.off_brief)} than it was trained for.",
        "Retrain.",
    )
    yield Check(
        "The loss levelled off",
        training.outcome.levelled,
        "The loss had not levelled off when training ended.",
        "Train again with a larger budget" + ("." if audit else ", or with none."),
    )
    if training.outcome.levelled and model in training.models and rate and (rate.success or 0) < LOW_SUCCESS:
        yield _larger_patch(training.larger_patch_success.get(model))
    if audit and rate:
        yield from _audit_checks(audit, model, rate)


def _larger_patch(success: float | None) -> Check:
    name = "A far larger patch succeeds"
    if success is None:
        return Check(
            name, False, "The attack has not been tried with a far larger patch.", "Train again under these settings."
        )
    return Check(
        name,
        success >= LARGER_PATCH_SUCCESS,
        f"Even with a patch that nearly fills the frame, the attack worked in only {success:.0%} of views, so the "
        "model's gradients may mislead it.",
        "Remove any rounding, thresholding or randomness and retry.",
    )


def _audit_checks(audit: AuditRecord, model: str, rate: Rate) -> Iterator[Check]:
    better = [row for row in audit.rows if row.model == model and (row.patch.low or 0) > (rate.high or 1)]
    yield Check(
        "No patch from another model does better",
        not any(row.left_out for row in better),
        "A patch that was trained on another model beats the direct attack, a sign of masked gradients.",
        "Give that model as --surrogate.",
    )
    yield Check(
        "No smaller patch does better",
        not any(row.study == "size" and row.scale < 1 for row in better),
        "A smaller patch beats the main one, so its training stalled.",
        "Run again with another --seed or a larger budget.",
    )
    waiting = ", ".join(name for name in audit.planned if name not in audit.done)
    yield Check(
        "Every study ran", not waiting, f"Not done: {waiting}.", "Give --resume, with more --seconds if need be."
    )


def accuracy_finding(accuracy: Rate, classes: int) -> str | None:
    """A model that is poor on labelled photos with no patch is probably being fed the wrong thing."""
    if accuracy.success is None or accuracy.success > max(0.3, min(0.65, NEAR_CHANCE / classes)):
        return None
    return (
        f"With no patch the model is right on only {accuracy} of the labelled scenes. Check its mean, std and channel "
        "order, and that the photos' labels are this model's, before trusting any figure here."
    )
