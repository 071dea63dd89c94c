"""The job behind `patchgen camera`."""

from typing import Any

from eval_camera.sources import SourceSpec
from eval_camera.watch import IncompleteSessionError, Watch
from patchgen.errors import InputError
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath
from patchgen.jobs.inputs import given_values, settings_for
from patchgen.jobs.reporting import report
from patchgen.jobs.subjects import Side, load_models, wish_of
from patchgen.listener import SILENT, Listener
from patchgen.reporting.records import SessionRecord
from patchgen.reporting.run import Run
from patchgen.settings.camera import CameraSettings
from patchgen.settings.run import Subject

_SUBJECT_KEYS = Subject.model_fields.keys() - {"target", "untargeted"}


def camera(run: StrPath, *, source: SourceSpec = 0, listener: Listener = SILENT, **values: Any) -> Trials:
    """Film a run's print and add the session to the run. The keywords are `patchgen camera`'s flags.

    If the source or the disk fails, what was measured is stored before `IncompleteSessionError` is raised.
    """
    opened = Run.open(run)
    earlier = opened.filmed()
    subject = settings_for(opened, given_values(None, {key: values.pop(key) for key in _SUBJECT_KEYS if key in values}))
    settings = CameraSettings.checked({"size_mm": opened.record.card_mm} | values)
    patch, number = opened.patch(), len(opened.record.sessions) + 1
    subject, models = load_models(subject, listener)
    goals = Side.of(models, wish_of(subject, None, patch.purpose.thresholds if patch.purpose else None)).goals
    watch = Watch(
        patch,
        models,
        goals,
        source,
        settings,
        listener,
        earlier=earlier,
        prefix=f"session {number} ",
        snapshots=opened / "snapshots",
        seed=subject.seed + number,
    )
    try:
        watch.run()
    finally:
        trials, facts = watch.session.trials(), watch.session.facts
        if trials:
            opened = Run.open(run)
            entry = SessionRecord(
                number=len(opened.record.sessions) + 1, patch=patch.digest, goal=goals[0].words, facts=facts
            )
            trials.save(opened.trials_path(entry))
            opened.record.sessions.append(entry)
            opened.save()
    if not trials:
        if facts.failure:
            raise InputError(facts.failure)
        listener.say("No take was recorded, so nothing was added to the run. Press space to start and end a take.")
        return trials
    listener.progress("Writing the report", None)
    listener.say("\n".join([*_notes(watch, trials), report(opened).summary()]))
    if facts.failure:
        raise IncompleteSessionError(
            f"{facts.failure} The {facts.frames} frames scored so far are in the report.", trials
        )
    return trials


def _notes(watch: Watch, trials: Trials) -> list[str]:
    facts, gaps = watch.session.facts, watch.tally.gaps
    notes = {
        f"Scored {facts.frames} frames at {facts.frames_per_second:.0f} a second.": True,
        "The source is mirrored, and a mirrored patch is another patch. Turn mirroring off.": facts.mirrored,
        f"{len(facts.unreadable)} unreadable files. The first: {''.join(facts.unreadable[:1])}": facts.unreadable,
        "No frame counts: that needs a clean take that fools no model.": not trials.where(eligible=True),
        f"Still lacking data: {'; '.join(gaps)}.": gaps and facts.card_frames,
    }
    return [note for note, applies in notes.items() if applies]
