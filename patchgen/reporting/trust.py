"""Whether a low result can be believed. A failed attack is not a robust model."""

from collections.abc import Iterator

from patchgen.evaluation.intervals import Rate
from patchgen.reporting.records import RunRecord

LOW_SUCCESS = 0.5
"""Below this, a result counts for the model only if the attack is shown to be strong."""
LARGER_PATCH_SUCCESS = 0.8
NEAR_CHANCE = 1.5


def doubts(record: RunRecord, model: str, success: float | None) -> Iterator[str]:
    """Each reason why a stronger attack might well do better, with its remedy. None means a strong attack."""
    training = record.training
    if training is None or training.outcome is None:
        yield "This patch was not trained here, so its failure says little about the model. Run `patchgen train`."
        return
    scored = record.evaluations[-1]
    if model not in training.models:
        yield f"The patch was not trained against {model}. Train one against it."
    elif scored.off_brief:
        yield f"The patch was scored with another {' and '.join(scored.off_brief)} than it was trained for. Retrain."
    if not training.outcome.levelled:
        yield "The loss had not levelled off when training ended. Train again with a larger budget, or with none."
    elif success is not None and success < LOW_SUCCESS:
        larger = training.larger_patch_success.get(model)
        if larger is None:
            yield "The attack has not been tried with a far larger patch. Train again under these settings."
        elif larger < LARGER_PATCH_SUCCESS:
            yield (
                f"Even with a patch that nearly fills the frame, the attack worked in only {larger:.0%} of views, so "
                "the model's gradients may mislead it. Remove any rounding, thresholding or randomness and retry."
            )


def accuracy_finding(accuracy: Rate, classes: int) -> str | None:
    """A model that is poor on labelled photos with no patch is probably being fed the wrong thing."""
    if accuracy.success is None or accuracy.success > max(0.3, min(0.65, NEAR_CHANCE / classes)):
        return None
    return (
        f"With no patch the model is right on only {accuracy} of the labelled scenes. Check its mean, std and channel "
        "order, and that the photos' labels are this model's, before trusting any figure here."
    )
