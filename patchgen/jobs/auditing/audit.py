"""The audit: one patch trained in full, and then studies that share what is left of one budget."""

import time
from collections.abc import Callable
from typing import Any

from patchgen.errors import GradientError
from patchgen.evaluation.control import harmless_patch
from patchgen.evaluation.sanity import checked_accuracy
from patchgen.files import StrPath
from patchgen.jobs.auditing import classes, envelope, sizes, transfer, worst
from patchgen.jobs.auditing.bench import Bench, StoppedError
from patchgen.jobs.inputs import given_values, or_untargeted, started_or_resumed
from patchgen.jobs.reporting import announce
from patchgen.jobs.training import TrainingJob, checkpoint_in
from patchgen.listener import SILENT, Listener
from patchgen.models.labels import find_class
from patchgen.photos.examples import Examples
from patchgen.reporting.records import AuditRecord, RunRecord
from patchgen.reporting.run import Run
from patchgen.settings.audit import DEFAULT_SECONDS, AuditSettings
from patchgen.settings.run import Budget

TRAINING_SHARE = 0.27
SCORING_SHARE = 0.1
REPORT_SECONDS = 5
ACCURACY_PHOTOS = 200
VIEW_COUNTS = (1, 24, 50, 100, 200, 400)
Study = Callable[[Bench, float], None]


def audit(
    config: StrPath | None = None,
    *,
    out: StrPath,
    resume: bool = False,
    overwrite: bool = False,
    listener: Listener = SILENT,
    **values: Any,
) -> Run:
    """Fill the run folder `out`. The keywords are a config's keys. With no target, the main patch is untargeted."""
    began, given = time.perf_counter(), given_values(config, values)
    if not resume:
        given = or_untargeted(given)
        given |= {} if given.get("seconds") or given.get("steps") else {"seconds": DEFAULT_SECONDS}
    settings, run = started_or_resumed(AuditSettings, given, out, resume=resume, overwrite=overwrite)
    record = run.record.audit if run and run.record.audit else AuditRecord(works_at=settings.works_at)
    job = TrainingJob(settings, listener, lambda job: _check(job, record))
    others = transfer.Others(job)
    studies: dict[str, tuple[Study, float]] = {
        "classes": (classes.exposed, 0),
        "worst case": (worst.pose, 1),
        "envelope": (envelope.sweep, 1.3),
        "sizes": (sizes.search, 3.5),
        "targets": (classes.targets, 3 * bool(classes.has_targets(job))),
        "transfer": (others.matrix, 1.2 * len(others.sources)),
    }
    record.planned = list(studies)
    bench = Bench(job, record, began)
    if run is None or "main" not in record.done:
        run = _main_patch(bench, run, out)
    run.save_settings(job.settings)
    bench.take_up(run)
    try:
        while waiting := [name for name in studies if name not in record.done and "main" in record.done]:
            study, weight = studies[waiting[0]]
            seconds = (bench.left_s - REPORT_SECONDS) * weight / (sum(studies[name][1] for name in waiting) or 1)
            if weight and seconds <= 0:
                listener.say("The budget ran out. To finish, give --resume and a larger --seconds.")
                break
            study(bench, seconds)
            record.done.append(waiting[0])
            bench.save()
    except StoppedError:
        listener.say(f"Stopped. To go on: patchgen audit --resume --out {run.folder}")
    bench.save()
    announce(run, listener)
    return run


def _check(job: TrainingJob[AuditSettings], record: AuditRecord) -> None:
    """Clean accuracy comes before any attack."""
    for model in job.victims.models:
        for name in (*job.settings.targets, *job.settings.classes):
            find_class(model.labels, name)
        if model.kind == "classifier" and model.name not in record.accuracy:
            job.listener.progress("Checking clean accuracy", None)
            photos = job.held_out.sample(ACCURACY_PHOTOS)
            accuracy = checked_accuracy(model, Examples.of(photos, model))
            record.accuracy[model.name] = accuracy
            if accuracy.count:
                job.listener.say(f"Clean accuracy of {model.name}: {accuracy}")
            elif any(photo.label for photo in photos.items):
                job.listener.say(f"The photos' labels are not those of {model.name}, so its own verdicts stand in.")


def _main_patch(bench: Bench, run: Run | None, out: StrPath) -> Run:
    job, record, settings = bench.job, bench.record, bench.settings
    budget = settings.budget if settings.steps else Budget(seconds=TRAINING_SHARE * bench.total_s)
    try:
        training = job.training(budget, checkpoint_in(run))
    except GradientError as error:
        record.failure, training = str(error), None
    run = job.open(run, out, RunRecord(training=job.record(training), audit=record))
    if training:
        job.optimise(training, run, "audit")
    else:  # What a harmless sticker does is still worth knowing.
        harmless_patch(job.mask).save(run / "patch.png")
    del training
    is_whole = not (record.failure or job.listener.stop_wanted)
    views = bench.views_in(SCORING_SHARE * bench.total_s, 4 * len(job.victims.models), most=400)
    views = max(count for count in VIEW_COUNTS if count <= views)  # So that two audits are likely to share them.
    job.score(run, job.held_out.sample(views), min(views, 200))
    record.done += ["main"] * is_whole
    record.patch = run.patch().digest
    return run
