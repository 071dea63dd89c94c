"""The job behind `patchgen evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from patchgen.errors import InputError
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath
from patchgen.jobs.inputs import given_values, settings_for, training_scenes
from patchgen.jobs.printing import lay_out_run
from patchgen.jobs.reporting import announce
from patchgen.jobs.scoring import Scoring
from patchgen.jobs.subjects import Side, load_models, wish_of
from patchgen.listener import SILENT, Listener
from patchgen.patch import Patch
from patchgen.photos.photos import Photos
from patchgen.reporting.records import RunRecord
from patchgen.reporting.run import Run
from patchgen.settings.run import EvaluateSettings, TrainSettings


def evaluate(
    source: StrPath, *, out: StrPath | None = None, overwrite: bool = False, listener: Listener = SILENT, **values: Any
) -> Trials:
    """Score a run's patch or anyone's patch picture.

    A run gains the evaluation beside its earlier ones, unless `out` names a new run. A picture's result is stored
    only with `out`. The keywords are a config's keys.
    """
    EvaluateSettings.checked(values)
    given, source = given_values(None, values), Path(source)
    if not source.exists():
        raise InputError(f"{source} does not exist. Name a run folder or a patch picture.")
    run = Run.open(source) if source.is_dir() else None
    if out is not None and run and Path(out).resolve() == source.resolve():
        out = None
    if out is not None:
        Run.check_free(out, overwrite=overwrite)
    patch = run.patch() if run else Patch.load(source)
    settings = settings_for(run, given) if run else TrainSettings.checked(given)
    patch = replace(patch, size_mm=settings.size_mm)
    if run and "photos" not in given and run.record.training and not settings.test_photos:
        photos = training_scenes(settings, run.settings().seed, listener).held_out
    else:
        path = given.get("test_photos") or given.get("photos") or settings.test_photos or settings.photos
        photos = Photos.open(path) if path else Photos.builtin().split()[1]
    settings, models = load_models(settings, listener)
    wish = wish_of(settings, lambda: photos, patch.purpose.thresholds if patch.purpose else None)
    scoring = Scoring(patch, Side.of(models, wish), photos, settings)
    if out is not None:
        record = RunRecord(training=run.record.training if run else None)
        run = Run.create(out, run.settings() if run and record.training else settings, record, overwrite=overwrite)
        patch.save(run / "patch.png")
        lay_out_run(run)
    scoring.run(listener)
    if run:
        scoring.store(run)
        announce(run, listener)
    return scoring.trials
