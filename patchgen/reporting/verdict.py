"""The result in plain sentences."""

import numpy as np

from patchgen.patch import Patch
from patchgen.reporting.findings import Finding
from patchgen.reporting.records import RunRecord
from patchgen.reporting.trust import LOW_SUCCESS

NOT_VALIDATED = "This is not physically validated: no camera has seen the print yet."
FULL_SHAPE = 0.95
"""A sticker that fills this share of its bounding rectangle has little area left to gain."""


def verdict(finding: Finding, goal: str) -> str:
    return " ".join([*_simulated_sentences(finding, goal), _camera_sentence(finding)])


def _simulated_sentences(finding: Finding, goal: str) -> list[str]:
    if finding.simulated is None:
        return [f"{finding.model} was not scored in simulation."]
    patch, control = finding.simulated.rates["patch"], finding.simulated.rates["control"]
    if patch.success is None or control.success is None:
        return [f"Inconclusive: no scene could count, since {finding.model} met the goal on all of them with no patch."]
    figure = f"In simulation, the patch made {finding.model} {goal} in {patch.success:.0%} of views"
    figure += "" if patch.low is None else f" (95% interval {patch.low:.0%} to {patch.high:.0%})"
    figure += f"; a harmless sticker of the same shape did so in {control.success:.0%}."
    beats_control = patch.low is not None and control.high is not None and patch.low > control.high
    if finding.warnings:
        return ["Inconclusive: the model does poorly on these scenes even with no patch.", figure]
    if patch.success >= LOW_SUCCESS:
        if beats_control or patch.success > 2 * control.success:
            return ["A sticker can fool this model.", figure]
        return ["Covering this much of the scene fools this model, with or without an attack.", figure]
    if any((rate.low or 0) >= LOW_SUCCESS for rate in finding.worst) and beats_control:
        return ["A sticker can fool this model, if the attacker chooses where and how to hold it.", figure]
    if beats_control:
        more = ["The attack was weak, so its upper limit is inconclusive."] if finding.doubts else []
        return ["A sticker can fool this model some of the time.", figure, *more]
    if finding.doubts or max(rate.high or 1 for rate in (patch, *finding.worst)) >= LOW_SUCCESS:
        return ["Inconclusive: this attack seldom worked, but that does not show that the model is robust.", figure]
    return [
        "The model withstood this attack, which says nothing of a larger or fuller sticker, or another goal.",
        figure,
    ]


def _camera_sentence(finding: Finding) -> str:
    if not finding.camera or not finding.filmed or not finding.camera.rates["patch"].count:
        return (
            "This is not physically validated: no frame of the patch could be counted."
            if finding.camera
            else NOT_VALIDATED
        )
    rate = finding.camera.rates["patch"]
    spread = "one take has no meaningful interval"
    if rate.low is not None:
        spread = f"95% interval {rate.low:.0%} to {rate.high:.0%}, over {rate.units} takes"
    return f"On camera, {finding.filmed.form}, it succeeded in {rate.success:.0%} of {rate.count:,} frames ({spread})."


def attack_sentence(record: RunRecord, patch: Patch) -> str:
    """The attack that every simulated figure rests on."""
    scored, training = record.evaluations[-1], record.training
    conditions = f"{scored.conditions} conditions" + (" with changed ranges" if scored.changed_ranges else "")
    origin = "of harmless shapes, since none could be trained" if record.audit else "supplied as a picture"
    if training and training.outcome:
        ending = ", stopped early" if training.outcome.ending == "unfinished" else ""
        origin = (
            f"trained with full access to {' and '.join(training.models)} for {training.outcome.seconds:.0f} s "
            f"({training.outcome.steps:,} steps{ending})"
        )
    size = (
        "{:.0%} to {:.0%} of the box of the object that carries it".format(*scored.cover)
        if scored.cover
        else "{:.0%} to {:.0%} of the model's view across ({:g} mm at {:.2f} to {:.2f} m)".format(
            *scored.size, scored.size_mm, *scored.distance_m
        )
    )
    return (
        f"The attack: a patch {origin}. Goal: {scored.goal}. Size: {size}. {'' if scored.cover else _room(patch)}"
        f"Scored under {conditions} on {scored.scene_count} unseen scenes from {scored.scenes}."
    )


def _room(patch: Patch) -> str:
    """Sizes are widths, but success follows area."""
    filled = np.asarray(patch.image.getchannel("A")).mean() / 255
    if filled >= FULL_SHAPE:
        return ""
    return f"It fills {filled:.0%} of its bounding rectangle; a square of this width would probably be stronger. "
