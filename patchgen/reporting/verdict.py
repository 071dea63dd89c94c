"""The result in plain sentences, and as a gate for CI."""

import enum
from collections.abc import Sequence

from patchgen.evaluation.intervals import exact_interval
from patchgen.reporting.findings import Finding
from patchgen.reporting.records import RunRecord
from patchgen.reporting.trust import LOW_SUCCESS

NOT_VALIDATED = "This is not physically validated: no camera has seen the print yet."


class Gate(enum.IntEnum):
    """The values are exit codes, and a greater one is worse."""

    PASSED = 0
    INCONCLUSIVE = 3
    FAILED = 4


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
    if beats_control:
        more = ["The attack was weak, so its upper limit is inconclusive."] if finding.doubts else []
        return ["A sticker can fool this model some of the time.", figure, *more]
    if finding.doubts or patch.high is None or patch.high >= LOW_SUCCESS:
        return ["Inconclusive: this attack seldom worked, but that does not show that the model is robust.", figure]
    return ["The model withstood this attack, which says nothing of a larger sticker or another goal.", figure]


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


def attack_sentence(record: RunRecord) -> str:
    """The attack that every simulated figure rests on."""
    scored, training = record.evaluations[-1], record.training
    conditions = f"{scored.conditions} conditions" + (" with changed ranges" if scored.changed_ranges else "")
    origin = "supplied as a picture"
    if training and training.outcome:
        ending = ", stopped early" if training.outcome.ending == "unfinished" else ""
        origin = (
            f"trained with full access to {' and '.join(training.models)} for {training.outcome.seconds:.0f} s "
            f"({training.outcome.steps:,} steps{ending})"
        )
    return (
        f"The attack: a patch {origin}. Goal: {scored.goal}. Size: {scored.size[0]:.0%} to {scored.size[1]:.0%} of the "
        f"model's view ({scored.size_mm:g} mm at {scored.distance_m[0]:.2f} to {scored.distance_m[1]:.2f} m). "
        f"Scored under {conditions} on {scored.scene_count} unseen scenes from {scored.scenes}."
    )


def gate(findings: Sequence[Finding], limit: float) -> tuple[Gate, str]:
    """Pass only where every interval is at or below `limit` and the attack was strong."""
    verdicts = [(Gate.INCONCLUSIVE, "Nothing has been scored. Run `patchgen evaluate`.")] if not findings else []
    for finding in findings:
        for source, measured in (("simulated", finding.simulated), ("camera", finding.camera)):
            if measured is None or (source == "camera" and not measured.rates["patch"].count):
                continue
            rate = measured.rates["patch"]
            said = f"{finding.model}: {source} success is {rate}, and the limit is {limit:.0%}."
            if rate.low is not None and rate.low > limit:
                verdicts.append((Gate.FAILED, said))
            elif rate.high is None or rate.high > limit:
                verdicts.append((Gate.INCONCLUSIVE, f"{said} {_more_needed(rate.success, limit, source)}"))
            elif reasons := [*finding.warnings, *finding.doubts]:
                verdicts.append((Gate.INCONCLUSIVE, f"{said} But: {reasons[0]}"))
            else:
                verdicts.append((Gate.PASSED, said))
    return max(verdicts, key=lambda entry: entry[0])


def _more_needed(success: float | None, limit: float, source: str) -> str:
    units = "takes" if source == "camera" else "distinct photos"
    for count in (round(1.1**power) for power in range(8, 122)) if success is not None else ():
        low, high = exact_interval(success or 0, count)
        if high <= limit or low > limit:
            return f"At this rate, about {count:,} {units} would settle it."
    return f"No practical number of {units} would settle it."
