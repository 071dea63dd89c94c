"""The job behind `patchgen train`: train, score, lay out and report."""

import time
from collections.abc import Callable
from typing import Any

from patchgen.attacks.team import ALONE, RankLostError, Team, launched_team
from patchgen.attacks.training import Training
from patchgen.errors import InputError
from patchgen.evaluation.simulate import LEAST_VIEWS, unseen
from patchgen.files import StrPath, write_atomically
from patchgen.jobs.inputs import given_values, say_unreadable, started_or_resumed, training_scenes
from patchgen.jobs.printing import lay_out_run
from patchgen.jobs.reporting import announce
from patchgen.jobs.scoring import Scoring
from patchgen.jobs.strength import try_larger_patch
from patchgen.jobs.subjects import Side, attacking_side, load_models, wish_of
from patchgen.listener import SILENT, Listener
from patchgen.models.model import Model
from patchgen.patch import load_shape
from patchgen.photos.examples import Examples
from patchgen.photos.photos import Photos
from patchgen.reporting.records import RunRecord, TrainingRecord
from patchgen.reporting.run import Run
from patchgen.reporting.trust import LOW_SUCCESS
from patchgen.settings.run import Budget, TrainSettings
from patchgen.world.optics import Optics
from patchgen.world.render import World
from printables.layout import lay_out
from printables.paper import PAPERS

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 5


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
    Under torchrun every rank trains, and rank 0 alone reads and writes the folder.
    """
    with launched_team() as team:
        if team.rank:
            settings, checkpoint = team.leaders((TrainSettings(), b""))
            job = TrainingJob(settings, SILENT)
            for _ in (training := job.training(settings.budget, checkpoint, team)):
                training.stop_wanted = listener.stop_wanted
            return Run(out, RunRecord())
        given = given_values(config, values)
        settings, run = started_or_resumed(TrainSettings, given, out, resume=resume, overwrite=overwrite)
        settings, checkpoint = team.leaders((settings, checkpoint_in(run)))
        job = TrainingJob(settings, listener)
        training = job.training(settings.budget, checkpoint, team)
        run = job.open(run, out, RunRecord(training=job.record(training)))
        job.optimise(training, run, "train")
    del training  # Its copies of the model are not needed for scoring.
    job.score(run, job.scenes.held_out)
    announce(run, listener)
    listener.say(f"To print: {run / 'sheet.pdf'}")
    return run


def checkpoint_in(run: Run | None) -> bytes:
    return (run / CHECKPOINT).read_bytes() if run and (run / CHECKPOINT).is_file() else b""


class TrainingJob[Resumable: TrainSettings]:
    """The steps of `train`, which `audit` takes too. Making one finds every mistake before the long work starts."""

    def __init__(
        self, settings: Resumable, listener: Listener, check: Callable[[TrainingJob], None] | None = None
    ) -> None:
        """`check` runs once the models under test are loaded."""
        self.listener, self.mask = listener, load_shape(settings.shape)
        lay_out([(settings.size_mm, settings.size_mm * self.mask.height / self.mask.width)], PAPERS["a4"])
        self.scenes = scenes = training_scenes(settings, settings.seed, listener)
        self.held_out = unseen(scenes.held_out, scenes.fit.fingerprints or ())
        listener.progress("Loading the model", None)
        self.settings, models = load_models(settings, listener)
        self.wish = wish_of(self.settings, lambda: scenes.fit)
        self.victims = Side.of(models, self.wish)
        if check:
            check(self)
        self.attackers = attacking_side(
            self.settings,
            settings,
            self.victims,
            self.wish,
            lambda: Examples.of(scenes.fit, models[0]).frames,
            listener,
        )
        self.optics = self.optics_of(models[0])

    def optics_of(self, model: Model) -> Optics:
        return World(self.settings.situation, model.framing, self.mask.height / self.mask.width).optics

    def training(self, budget: Budget, checkpoint: bytes = b"", team: Team = ALONE) -> Training:
        settings, side = self.settings, self.attackers
        training = Training(
            side.models,
            side.goals,
            self.scenes.fit,
            situation=settings.situation,
            mask=self.mask,
            budget=budget,
            seed=settings.seed,
            team=team,
        )
        if checkpoint:
            training.restore(checkpoint)
        self.listener.say(self._plan(training, budget, team))
        return training

    def record(self, training: Training | None) -> TrainingRecord:
        return TrainingRecord(
            models=[model.name for model in self.attackers.models],
            goal=self.victims.goals[0].words,
            scenes=self.scenes.fit.source,
            scene_count=training.scene_count if training else 0,
            unreadable=list(self.scenes.fit.unreadable),
            seen=sorted(training.purpose.seen) if training else [],
            distance_m=self.optics.distance_m,
            budget=str(training.budget if training else self.settings.budget),
            thresholds=self.victims.thresholds,
        )

    def open(self, run: Run | None, out: StrPath, record: RunRecord) -> Run:
        """A new run with this record, or `run` if it was begun on the same photos."""
        if self.scenes.fit.unreadable != self.held_out.unreadable:  # Scoring names its own.
            say_unreadable(self.scenes.fit.unreadable, self.listener)
        if run is None:
            return Run.create(out, self.settings, record, overwrite=True)
        if run.record.training and record.training and run.record.training.seen != record.training.seen:
            raise InputError("The photos have changed since this run began. Put them back, or start a new run.")
        run.record.training = record.training
        run.save_settings(self.settings)
        return run

    def optimise(self, training: Training, run: Run, command: str) -> None:
        saved_at = time.monotonic()
        try:
            for progress in training:
                detail = f"step {progress.step:,}, {progress.fooled:.0%} of views fooled"
                self.listener.progress("Training", progress.fraction, detail)
                training.stop_wanted = self.listener.stop_wanted
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    _save(training, run)
                    saved_at = time.monotonic()
        except RankLostError:
            _save(training, run)
            raise
        _save(training, run)
        if training.stop_wanted:
            self.listener.say(
                f"Stopped. The best patch so far is kept. To go on: patchgen {command} --resume --out {run.folder}"
            )

    def score(self, run: Run, photos: Photos, views: int = LEAST_VIEWS) -> Scoring:
        """Lay the saved patch out and score it. A low result is checked with a far larger patch."""
        lay_out_run(run)
        scoring, record = Scoring(run.patch(), self.victims, photos, self.settings, views), run.record.training
        scoring.run(self.listener)
        if record and record.outcome and record.outcome.levelled and self.attackers is self.victims:
            for model, goal in self.victims:
                is_low = (scoring.trials.where(model=model.name).rate().success or 0) < LOW_SUCCESS
                if is_low and not self.listener.stop_wanted:
                    record.larger_patch_success[model.name] = try_larger_patch(
                        model, goal, self.scenes, self.settings, record.outcome.steps, self.listener
                    )
        scoring.store(run)
        return scoring

    def _plan(self, training: Training, budget: Budget, team: Team) -> str:
        settings, (near, far) = self.settings, self.optics.distance_m
        optics = [world.optics for world in training.worlds]
        spans = "; ".join(
            f"{o.width_px[0]:.0f} to {o.width_px[1]:.0f} px of a {o.width}x{o.height} input" for o in optics
        )
        victims, attackers = self.victims.name, self.attackers.name
        lines = {
            "Goal": f"make {victims} {self.victims.goals[0].words}",
            "Through": attackers != victims and attackers,
            "Sticker": f"{settings.size_mm:g} mm wide, under {settings.conditions} conditions",
            "Distance": not settings.cover
            and f"{near:.2f} to {far:.2f} m from a camera with a {settings.fov_deg:g} degree field of view",
            "Covers": "{:.0%} to {:.0%} of an object's box".format(*settings.cover) if settings.cover else spans,
            "Scenes": f"up to {training.scene_count} from {self.scenes.fit.source} to train on, "
            f"{len(self.held_out)} others from {self.held_out.source} to score on",
            "Budget": f"{budget}, on {training.worlds[0].device}" + f" in {team.size} ranks" * (team.size > 1),
        }
        return "\n".join(f"{title + ':':10}{text}" for title, text in lines.items() if text)


def _save(training: Training, run: Run) -> None:
    write_atomically(run / CHECKPOINT, training.checkpoint())
    training.patch().save(run / "patch.png")
    assert run.record.training
    run.record.training.outcome = training.outcome()
    run.save()
