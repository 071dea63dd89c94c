"""The job behind `patchgen train`: train, score, lay out and report."""

import time
from pathlib import Path
from typing import Any

from patchgen.attacks.training import Training
from patchgen.errors import InputError
from patchgen.evaluation.simulate import unseen
from patchgen.files import StrPath, write_atomically
from patchgen.jobs.inputs import given_values, load_subject, settings_for, training_scenes
from patchgen.jobs.printing import lay_out_run
from patchgen.jobs.scoring import Scoring
from patchgen.jobs.strength import try_larger_patch
from patchgen.listener import SILENT, Listener
from patchgen.patch import load_shape
from patchgen.reporting.records import RunRecord, TrainingRecord
from patchgen.reporting.report import report
from patchgen.reporting.run import Run
from patchgen.reporting.trust import LOW_SUCCESS
from patchgen.settings.config import resolved
from patchgen.settings.run import TrainSettings
from printables.layout import lay_out
from printables.paper import PAPERS

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 5
_FREE_ON_RESUME = {"seconds", "steps", "device"}


def train(
    config: StrPath | None = None,
    *,
    out: StrPath,
    resume: bool = False,
    overwrite: bool = False,
    listener: Listener = SILENT,
    **values: Any,
) -> Run:
    """Fill the run folder `out`. The keywords are a config's keys, and override those in `config`.

    If the listener asks for a stop, the best patch so far is saved, scored and reported, and `resume` continues it.
    """
    given = given_values(Path(config) if config else None, values)
    if resume and overwrite:
        raise InputError("--resume continues a run and --overwrite replaces it. Give only one.")
    earlier = Run.open(out) if resume else None
    Run.check_free(out, overwrite=overwrite or resume)
    settings = _resumed_settings(earlier, given) if earlier else TrainSettings.checked(given)
    mask = load_shape(settings.shape)
    lay_out([(settings.size_mm, settings.size_mm * mask.height / mask.width)], PAPERS["a4"])  # Fail now, not after.
    scenes = training_scenes(settings, listener)
    listener.progress("Loading the model", None)
    models, goals = load_subject(settings)
    held_out = unseen(scenes.held_out, scenes.fit.fingerprints or ())
    training = Training(
        models, goals, scenes.fit, situation=settings.situation, mask=mask, budget=settings.budget, seed=settings.seed
    )
    purpose = training.purpose
    record = TrainingRecord(
        models=list(purpose.models),
        goal=purpose.goal,
        scenes=scenes.fit.source,
        scene_count=training.scene_count,
        unreadable=list(scenes.fit.unreadable),
        seen=sorted(purpose.seen),
        distance_m=purpose.distance_m,
        budget=str(settings.budget),
    )
    run = _continue(earlier, training, record, settings) if earlier else None
    run = run or Run.create(out, settings, RunRecord(training=record), overwrite=overwrite)
    if (unreadable := scenes.fit.unreadable) and unreadable != held_out.unreadable:  # Scoring names its own.
        listener.say(f"{len(unreadable)} files could not be read and are left out. The first: {unreadable[0]}")
    listener.say(_plan(training, settings, f"{len(held_out)} others from {held_out.source}", scenes.fit.source))

    _optimise(training, run, listener)
    del training  # Its copies of the model are not needed for scoring.
    lay_out_run(run)
    scoring = Scoring(run.patch(), models, goals, scenes.held_out, settings).run(listener)
    if record.outcome and record.outcome.levelled:
        for model, goal in zip(models, goals, strict=True):
            if (scoring.trials.where(model=model.name).rate().success or 0) < LOW_SUCCESS and not listener.stop_wanted:
                success = try_larger_patch(model, goal, scenes, settings, record.outcome.steps, listener)
                record.larger_patch_success[model.name] = success
    scoring.store(run)
    for sentence in report(run).verdicts:
        listener.say(sentence)
    listener.say(f"Report: {run / 'report.html'}\nTo print: {run / 'sheet.pdf'}")
    return run


def _resumed_settings(run: Run, given: dict[str, Any]) -> TrainSettings:
    if run.record.training is None:
        raise InputError(f"{run.folder} holds a patch that was not trained there, so there is nothing to resume.")
    settings = settings_for(run, given)
    before, now = resolved(run.settings()), resolved(settings)
    if changed := [
        key for key in before | now if key not in _FREE_ON_RESUME and str(before.get(key)) != str(now.get(key))
    ]:
        raise InputError(f"--resume cannot change {', '.join(changed)}. Leave that out, or start a new run.")
    return settings


def _continue(run: Run, training: Training, record: TrainingRecord, settings: TrainSettings) -> Run:
    if run.record.training and run.record.training.seen != record.seen:
        raise InputError("The photos have changed since this run began. Put them back, or start a new run.")
    if (run / CHECKPOINT).is_file():
        training.restore((run / CHECKPOINT).read_bytes())
    run.record.training = record
    run.save_settings(settings)
    return run


def _plan(training: Training, settings: TrainSettings, scored_on: str, trained_on: str) -> str:
    purpose, (near, far) = training.purpose, training.purpose.distance_m
    optics = [world.optics for world in training.worlds]
    spans = "; ".join(f"{o.width_px[0]:.0f} to {o.width_px[1]:.0f} px of a {o.width}x{o.height} input" for o in optics)
    return (
        f"Goal:     make {' and '.join(purpose.models)} {purpose.goal}\n"
        f"Sticker:  {settings.size_mm:g} mm wide, under {settings.conditions} conditions\n"
        f"Distance: {near:.2f} to {far:.2f} m from a camera with a {settings.fov_deg:g} degree field of view\n"
        f"Covers:   {spans}\n"
        f"Scenes:   up to {training.scene_count} from {trained_on} to train on, {scored_on} to score on\n"
        f"Budget:   {settings.budget}, on {training.worlds[0].device}"
    )


def _optimise(training: Training, run: Run, listener: Listener) -> None:
    saved_at = time.monotonic()
    for progress in training:
        listener.progress(
            "Training", progress.fraction, f"step {progress.step:,}, {progress.fooled:.0%} of views fooled"
        )
        if listener.stop_wanted:
            listener.say(
                f"Stopped. The best patch so far is kept. To go on: patchgen train --resume --out {run.folder}"
            )
            break
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _save(training, run)
            saved_at = time.monotonic()
    _save(training, run)


def _save(training: Training, run: Run) -> None:
    write_atomically(run / CHECKPOINT, training.checkpoint())
    training.patch().save(run / "patch.png")
    assert run.record.training
    run.record.training.outcome = training.outcome()
    run.save()
