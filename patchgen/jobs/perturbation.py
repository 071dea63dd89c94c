"""The job behind `patchgen perturb`."""

import base64
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from patchgen.attacks.pixels import PixelAttack, fitted_to
from patchgen.defences.choose import choose_defences
from patchgen.errors import InputError
from patchgen.evaluation.pixels import PixelScoring, held
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath, write_atomically
from patchgen.goals.choose import choose_goal
from patchgen.goals.goal import Goal, Truth
from patchgen.hardening.masking_checks import masking_signs
from patchgen.jobs.examples import is_untrained, lab_trained, material
from patchgen.jobs.inputs import given_values, or_untargeted, say_unreadable
from patchgen.jobs.reporting import announce
from patchgen.jobs.subjects import Side, attacking_side, load_models, wish_of
from patchgen.listener import SILENT, Listener
from patchgen.models.model import Model
from patchgen.models.sources.weights import save_weights
from patchgen.photos.photos import UNKNOWN
from patchgen.reporting.records import PerturbationRecord, PixelRow, RunRecord, Triptych
from patchgen.reporting.run import Run
from patchgen.settings.pixels import PerturbSettings
from patchgen.world.pictures import encoded, to_image
from patchgen.world.views import Stream, seeded

SAVED = 8
"""Pictures written out for each attack and epsilon."""
SHOWN = 6


def perturb(
    config: StrPath | None = None, *, out: StrPath, overwrite: bool = False, listener: Listener = SILENT, **values: Any
) -> Run:
    """Fill the run folder `out`. The keywords are a config's keys. With no target, the attacks are untargeted."""
    given = given_values(config, values)
    settings = PerturbSettings.checked(or_untargeted(given))
    Run.check_free(out, overwrite=overwrite)
    if len(settings.model) > 1 or len(settings.surrogate) > 1:
        raise InputError("perturb takes one --model and at most one --surrogate. Run it once for each.")
    defences = choose_defences(*settings.defence)
    listener.progress("Loading the model", None)
    settings, (bare,) = load_models(settings, listener, defended=False)
    trains = is_untrained(settings.model[0])
    found = material(settings, bare, listener, split=bool(trains or settings.queries))
    say_unreadable(found.held_out.unreadable, listener)
    if trains:
        bare = lab_trained(bare, found.fit(), settings.epochs or 1, settings.seed, listener)
    model, scenes = bare.defended(*defences), found.scenes
    wish = wish_of(settings, (lambda: scenes.fit) if scenes else None)
    victims = Side.of([model], wish)
    (attacker,) = attacking_side(settings, settings, victims, wish, lambda: found.fit().frames, listener)
    scoring = PixelScoring(model, victims.goals[0], found.held_out)
    truth = scoring
    if not settings.untargeted:
        any_error = replace(wish, target=None, untargeted=True, thresholds=victims.thresholds)
        truth = PixelScoring(model, choose_goal(model, any_error), found.held_out)
    record = PerturbationRecord(
        model=model.name,
        attacked=attacker[0].name,
        goal=scoring.goal.words,
        norm=settings.norm,
        steps=settings.pgd_steps,
        restarts=settings.restarts,
        scenes=found.held_out.source,
        labelled=found.held_out.labelled,
        unreadable=list(found.held_out.unreadable),
    )
    run = Run.create(out, settings, RunRecord(perturbation=record), overwrite=overwrite)
    if trains:
        save_weights(bare.net, run / "trained.safetensors")
    _Sweep(settings, attacker, scoring, truth, run, record).run(listener)
    announce(run, listener)
    return run


class _Sweep:
    """`scoring` judges the attack's own goal, and `truth` judges whether the answer is still right."""

    def __init__(
        self,
        settings: PerturbSettings,
        attacker: tuple[Model, Goal],
        scoring: PixelScoring,
        truth: PixelScoring,
        run: Run,
        record: PerturbationRecord,
    ) -> None:
        self._settings, self._scoring, self._truth, self._run, self._record = settings, scoring, truth, run, record
        (self._model, self._goal), self._clean = attacker, scoring.examples.frames
        self._transfers = self._model is not scoring.model
        self._reference = _own_reference(*attacker, scoring) if self._transfers else scoring.reference
        self._plain = PixelAttack(
            "pgd", 0, settings.norm, settings.pgd_steps, settings.restarts, persists=self._transfers
        )

    def run(self, listener: Listener) -> None:
        settings, record, clean = self._settings, self._record, self._scoring.trials()
        everything, clean_accuracy = Trials(clean), held(self._truth.trials())
        names, sizes = list(dict.fromkeys([*settings.attack, "noise"])), settings.epsilons[1:]
        for place, name in enumerate(names):
            record.rows.append(PixelRow(attack=name, epsilon=0, accuracy=clean_accuracy, success=clean.rate("clean")))
            frames, won = self._clean, torch.zeros(len(self._clean), dtype=torch.bool)
            for step, epsilon in enumerate(sizes):
                listener.progress("Attacking", (place + step / len(sizes)) / len(names), f"{name} at {epsilon:.3g}")
                if listener.stop_wanted:
                    record.finished = False
                    break
                frames = self._attack(replace(self._plain, name=name, epsilon=epsilon), frames, won)  # type: ignore[arg-type]
                trials = self._score(name, epsilon, frames, clean)
                everything.rows += trials
                if name == "pgd" and not self._transfers and not any(each.random for each in self._model.defences):
                    won = torch.tensor([row.success for row in trials])
        if sizes and record.finished and not self._transfers:
            listener.progress("Checking for masked gradients", None)
            probe = replace(self._plain, epsilon=sizes[len(sizes) // 2])
            record.masking = list(masking_signs(self._model, self._truth.goal, self._scoring.examples, probe))
        everything.save(self._run.trials_path("pixels"))
        self._run.save()

    def _attack(self, attack: PixelAttack, earlier: Tensor, won: Tensor) -> Tensor:
        """A frame that a smaller change has won already is not attacked again."""
        frames, generator = earlier.clone(), seeded(Stream.PIXELS, self._settings.seed)
        if not won.all():
            frames[~won] = attack(self._model, self._goal, self._clean[~won], self._reference[~won], generator)
        return frames

    def _score(self, name: str, epsilon: float, frames: Tensor, clean: Trials) -> Trials:
        answers = self._scoring.answers(frames)
        trials = self._scoring.trials(frames, answers, attack=name, epsilon=epsilon)
        accuracy = held(trials if self._truth is self._scoring else self._truth.trials(frames, answers))
        row = PixelRow(attack=name, epsilon=epsilon, accuracy=accuracy, success=trials.rate())
        self._record.rows.append(row)
        if name == "noise":
            return trials
        row.printed = self._scoring.survival(frames, trials)
        fooled = [number for number, trial in enumerate(trials) if trial.eligible and trial.success]
        for number in fooled[:SAVED]:
            path = self._run / f"examples/{name}-{epsilon:.4f}-{number:05}.png"
            write_atomically(path, encoded(to_image(frames[number] / 255)))
        record = self._record
        if name == self._settings.attack[-1] and (record.shown is None or (record.shown.success.success or 0) < 0.9):
            record.shown = row
            record.gallery = [
                Triptych(
                    before=clean.rows[number].label,
                    after=trials.rows[number].label,
                    pictures=_pictures(self._clean[number], frames[number]),
                )
                for number in fooled[:SHOWN]
            ]
        return trials


@torch.no_grad()
def _own_reference(model: Model, goal: Goal, scoring: PixelScoring) -> Tensor:
    """A surrogate with the victim's classes aims at the victim's truth, and any other at its own clean answers."""
    if model.kind == "classifier" and model.labels == scoring.model.labels:
        return scoring.reference
    clean = torch.cat([model(fitted_to(model, some)) for some in model.batches(scoring.examples.frames)])
    return goal.reference(clean, Truth.of(torch.full((len(clean),), UNKNOWN)))


def _pictures(original: Tensor, result: Tensor) -> list[str]:
    change = result.float() - original
    frames = (original / 255, 0.5 + change / (2 * change.abs().max() + 1e-9), result / 255)
    return [base64.b64encode(encoded(to_image(frame))).decode() for frame in frames]
