"""What the studies work with: the main patch, the clock, and a way to train and score more patches."""

import math
import time

import torch

from patchgen.attacks.training import Training
from patchgen.evaluation.simulate import Simulation
from patchgen.evaluation.trials import Trials
from patchgen.goals.goal import Goal
from patchgen.jobs.subjects import Side
from patchgen.jobs.training import TrainingJob
from patchgen.models.model import Model
from patchgen.patch import Patch
from patchgen.photos.photos import Photos
from patchgen.reporting.records import AuditRecord, AuditRow, AuditStudy
from patchgen.reporting.run import Run
from patchgen.settings.audit import AuditSettings
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

LEAST_VIEWS, MOST_VIEWS = 24, 200
TRAINING_SHARE = 0.75
"""Of the time for one more patch. The rest is for scoring it."""
RENDERING = 1.3


class StoppedError(Exception):
    """The listener asked for a stop."""


class Bench:
    def __init__(self, job: TrainingJob[AuditSettings], record: AuditRecord, began: float) -> None:
        self.job, self.record, self.settings, self.situation = job, record, job.settings, job.settings.situation
        self.total_s, self._began = job.settings.seconds or math.inf, began - record.seconds
        self._view_s = _view_seconds(job.victims.models[0])

    def take_up(self, run: Run) -> None:
        """Once the main patch has been scored."""
        self.run, self.patch = run, run.patch()
        self.trials = run.trials(next(each for each in run.record.evaluations if each.patch == self.record.patch))
        units = self.job.held_out.units()
        first = set(list(dict.fromkeys(units))[::2])
        self.choosing, self.measuring = (
            self.job.held_out.select(index for index, unit in enumerate(units) if (unit in first) == side)
            for side in (True, False)
        )
        """Two halves of the held-out scenes: the attacker's choices are made on one, and measured on the other."""

    @property
    def left_s(self) -> float:
        return self.total_s - (time.perf_counter() - self._began)

    def save(self) -> None:
        self.record.seconds = time.perf_counter() - self._began
        self.run.save()

    def views_in(self, seconds: float, passes: int, most: int = MOST_VIEWS) -> int:
        """How many views fit into this time, when each takes so many passes."""
        return round(max(LEAST_VIEWS, min(most, seconds / passes / self._view_s)))

    def rows(self, study: AuditStudy, **values: object) -> list[AuditRow]:
        return [row for row in self.record.rows if row.study == study and values.items() <= vars(row).items()]

    def add(self, *rows: AuditRow) -> None:
        self.record.rows += rows
        self.save()

    def train(
        self, stem: str, task: str, side: Side, situation: Situation, seconds: float, warm: bool = False
    ) -> Patch:
        """Gives the patch as it reads back from its file. A `warm` one starts from the main patch."""
        budget = self.settings.budget if self.settings.steps else Budget(seconds=max(0.5, TRAINING_SHARE * seconds))
        training = Training(
            side.models,
            side.goals,
            self.job.scenes.fit,
            situation=situation,
            mask=self.job.mask,
            budget=budget,
            seed=self.settings.seed,
            start=self.patch if warm else None,
        )
        for progress in training:
            self._tell(task, progress.fraction)
        training.patch().save(self.run.patch_path(stem))
        return self.saved(stem)

    def saved(self, stem: str | None) -> Patch:
        return Patch.load(self.run.patch_path(stem), purpose=self.patch.purpose) if stem else self.patch

    def score(
        self,
        stem: str | None,
        patch: Patch,
        victim: tuple[Model, Goal],
        situation: Situation,
        views: int,
        *,
        photos: Photos | None = None,
        control: bool = True,
    ) -> Trials:
        """With a `stem`, the trials are stored. Equal numbers of views are the same views."""
        (model, goal), scenes = victim, (self.job.held_out if photos is None else photos).sample(views)
        simulation = Simulation(
            patch, model, scenes, goal, situation, seed=self.settings.seed + 1, views=views, control=control
        )
        trials = Trials()
        for scored in simulation:
            trials.rows += scored.trials
            self._tell(f"Auditing {model.name}", 1 - self.left_s / self.total_s if self.settings.seconds else None)
        if stem:
            trials.save(self.run.trials_path(stem))
        return trials

    def score_all(self, stem: str, patch: Patch, side: Side, situation: Situation, seconds: float) -> list[Trials]:
        """For each model, in what is left of a patch's time."""
        views = self.views_in((1 - TRAINING_SHARE) * seconds, 3 * len(side.models))
        return [self.score(f"{stem}-{n}", patch, victim, situation, views) for n, victim in enumerate(side)]

    def _tell(self, task: str, fraction: float | None) -> None:
        self.job.listener.progress(task, fraction)
        if self.job.listener.stop_wanted:
            raise StoppedError


def row_of(study: AuditStudy, name: str, trials: Trials, **facts: object) -> AuditRow:
    rates = {"patch": trials.rate("patch"), "control": trials.rate("control")}
    return AuditRow.model_validate({"study": study, "name": name, "model": trials.rows[0].model} | rates | facts)


@torch.no_grad()
def _view_seconds(model: Model) -> float:
    frames = model.noise(4)
    model(frames)
    began = time.perf_counter()
    model(frames), model.alarms(frames)
    return RENDERING * (time.perf_counter() - began) / len(frames) + 1e-3
