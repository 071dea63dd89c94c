"""One row of the table that `harden` makes: building the defence, attacking it, and what it costs."""

import functools
import statistics
import time
from itertools import pairwise
from typing import Any

import torch

from patchgen.defences.choose import choose_defences
from patchgen.defences.detecting import Detecting, signals
from patchgen.defences.masking import DoubleMasking
from patchgen.defences.smoothing import Smoothing
from patchgen.errors import GradientError
from patchgen.evaluation.pixels import PixelScoring, held
from patchgen.evaluation.trials import Trials
from patchgen.files import write_atomically
from patchgen.goals.classifying import Untargeted
from patchgen.hardening.alarm import fit_alarm
from patchgen.hardening.fitting import fit, trainable_copy
from patchgen.hardening.masking_checks import masking_signs, transfer_sign
from patchgen.jobs.examples import Material
from patchgen.jobs.hardening.alarms import alarm_record
from patchgen.jobs.hardening.certifying import certify
from patchgen.jobs.hardening.contests import Contest, labelled_by, probe_of
from patchgen.listener import Listener
from patchgen.models.model import Model
from patchgen.models.sources.weights import save_weights
from patchgen.reporting.records import CertificateRecord, DefenceRow
from patchgen.reporting.run import Run
from patchgen.settings.pixels import HardenSettings
from patchgen.settings.spec import Spec
from patchgen.world.views import Stream, seeded

FITTED = ("none", "detect", "retrain")
EPOCHS = 6
STEP_SIZES = {"lab": 2e-3, "trained": 2e-5}


class Table:
    def __init__(
        self,
        settings: HardenSettings,
        model: Model,
        found: Material,
        contest: Contest[Any],
        run: Run,
        listener: Listener,
    ) -> None:
        self._settings, self._model, self._contest = settings, model, contest
        self._run, self._listener, self._examples = run, listener, labelled_by(model, found.held_out)
        self._old = contest.old(model, run.patch_path("old"))
        self._signs = functools.cache(
            lambda each: [*masking_signs(each, Untargeted(each), self._examples, probe_of(settings))]
        )

    def row(self, name: str, number: int) -> DefenceRow:
        model, contest = self._defended(name), self._contest
        self._listener.progress(f"Scoring {model.name}", None)
        old, new = contest.score(model, self._old), None
        old.save(self._run.trials_path(f"defence-{number}-old"))
        try:
            start = None if name == "retrain" else self._old  # Retraining has learnt the old patch by heart.
            new = contest.score(model, contest.attack(model, start, self._run.patch_path(f"defence-{number}")))
            new.save(self._run.trials_path(f"defence-{number}-new"))
        except GradientError:
            pass
        self._listener.progress(f"Checking {model.name} for masked gradients", None)
        signs = self._signs(self._model if name == "detect" else model)
        clean = PixelScoring(model, Untargeted(model), self._examples).trials()
        left = [held(each.where(arm="patch")) for each in (old, new) if each]
        return DefenceRow(
            defence=name if name in FITTED else "+".join(each.name for each in model.defences),
            accuracy=clean.accuracy(),
            latency_ms=_latency_ms(model, self._examples.frames[:1] / 255),
            control=old.rate("control") if old.where(arm="control") else None,
            old=old.rate(),
            new=new.rate() if new else None,
            attacked_accuracy=min(left, key=lambda rate: rate.success or 0) if self._settings.untargeted else None,
            masking=[*transfer_sign(old.rate(), new.rate() if new else None), *signs],
            certificate=self._certificate(model),
            alarm=alarm_record(clean, old, new or Trials()) if any(row.alarm is not None for row in clean) else None,
        )

    def _defended(self, name: str) -> Model:
        if name not in FITTED:
            return self._model.defended(*choose_defences(name))
        return self._model if name == "none" else self._with_alarm() if name == "detect" else self._retrained()

    @torch.no_grad()
    def _with_alarm(self) -> Model:
        self._listener.progress("Fitting the alarm", None)
        model = self._model
        harmless, attacked = (
            torch.cat([signals(model.scores, some) for some in model.batches(frames)])
            for frames in self._contest.samples(model, self._old)
        )
        path = write_atomically(self._run / "alarm.json", fit_alarm(harmless, attacked).model_dump_json(indent=1))
        return model.defended(Detecting.load(path))

    def _retrained(self) -> Model:
        """A trained model also learns from its own former answers, which keeps classes that the photos lack."""
        settings, examples = self._settings, self._contest.lessons()
        scoring = PixelScoring(self._model, Untargeted(self._model), examples)
        is_lab, targets = Spec.parse(settings.model[0]).source == "lab", scoring.reference
        if not is_lab:
            former = scoring.clean.softmax(1)
            targets = (former + torch.zeros_like(former).scatter_(1, targets[:, None], 1)) / 2
        model = trainable_copy(self._model)
        model.name = f"{self._model.name}, retrained"
        steps = fit(
            model,
            examples.frames,
            targets,
            epochs=settings.epochs or EPOCHS,
            step_size=settings.step_size or STEP_SIZES["lab" if is_lab else "trained"],
            generator=seeded(Stream.WEIGHTS, settings.seed),
            adversary=self._contest.adversary(model, self._old),
        )
        for done in steps:
            self._listener.progress("Adversarial training", done)
        save_weights(model.net.requires_grad_(False), self._run / "hardened.safetensors")
        return model

    def _certificate(self, model: Model) -> CertificateRecord | None:
        defence = model.defences[0] if len(model.defences) == 1 else None
        if not isinstance(defence, Smoothing | DoubleMasking):
            return None
        examples = self._examples.sample(self._settings.certify)
        return certify(self._model, defence, examples, self._settings.samples, self._listener)


@torch.no_grad()
def _latency_ms(model: Model, frame: torch.Tensor) -> float:
    marks = [time.perf_counter()]
    while len(marks) < 4 or (len(marks) < 30 and marks[-1] - marks[0] < 0.5):
        model(frame), model.alarms(frame)
        marks.append(time.perf_counter())
    return 1000 * statistics.median(late - early for early, late in pairwise(marks))
