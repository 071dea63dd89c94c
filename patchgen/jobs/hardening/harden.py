"""Each defence against the old attack, and against a new one that is trained through it."""

from pathlib import Path
from typing import Any

from patchgen.defences.choose import choose_defences
from patchgen.errors import InputError
from patchgen.files import StrPath
from patchgen.jobs.examples import is_untrained, lab_trained, material
from patchgen.jobs.hardening.contests import Contest, PatchContest, PixelContest
from patchgen.jobs.hardening.table import FITTED, Table
from patchgen.jobs.inputs import given_values, or_untargeted, say_unreadable
from patchgen.jobs.reporting import announce
from patchgen.jobs.subjects import load_models, wish_of
from patchgen.listener import SILENT, Listener
from patchgen.models.sources.weights import save_weights
from patchgen.reporting.records import HardeningRecord, RunRecord
from patchgen.reporting.run import Run
from patchgen.settings.config import overlay
from patchgen.settings.pixels import DEFAULT_DEFENCES, HardenSettings
from patchgen.settings.situation import Situation
from patchgen.settings.spec import Spec


def harden(
    config: StrPath | None = None, *, out: StrPath, overwrite: bool = False, listener: Listener = SILENT, **values: Any
) -> Run:
    """Fill the run folder `out`. The keywords are a config's keys.

    The goal and the situation default to those of the first `patch`, if that is a run, and the goal else to untargeted.
    """
    settings = _settings(given_values(config, values))
    Run.check_free(out, overwrite=overwrite)
    if any(Path(path).resolve().is_relative_to(Path(out).resolve()) and overwrite for path in settings.patch):
        raise InputError("--overwrite would remove a patch that this run reads. Choose another --out.")
    names = list(dict.fromkeys(settings.defence or DEFAULT_DEFENCES[settings.attack]))
    choose_defences(*(name for name in names if name not in FITTED))
    listener.progress("Loading the model", None)
    settings, (model,) = load_models(settings, listener, defended=False)
    if model.kind != "classifier":
        raise InputError(f"harden takes a classifier. For a {model.kind}, give --defence to `train` or `audit`.")
    found = material(settings, model, listener)
    say_unreadable(found.held_out.unreadable, listener)
    if trains := is_untrained(settings.model[0]):
        model = lab_trained(model, found.fit(), 1, settings.seed, listener)
    contest: Contest[Any] = (
        PixelContest(settings, found, model, wish_of(settings))
        if settings.attack == "pgd"
        else PatchContest(settings, found, model, wish_of(settings), listener)
    )
    record = HardeningRecord(
        model=model.name,
        attack=contest.words,
        scenes=found.held_out.source,
        labelled=found.held_out.labelled,
        unreadable=list(found.held_out.unreadable),
    )
    run = Run.create(out, settings, RunRecord(hardening=record), overwrite=overwrite)
    if trains:
        save_weights(model.net, run / "trained.safetensors")
    table = Table(settings, model, found, contest, run, listener)
    for name in ["none", *names]:
        record.rows.append(table.row(name, len(record.rows)))
        run.save()
        if listener.stop_wanted:
            break
    announce(run, listener)
    if any(row.defence == "retrain" for row in record.rows):
        spec = str(Spec.parse(settings.model[0])).rpartition("@")[0] or settings.model[0]
        listener.say(f"To use the retrained model: --model {spec}@{run / 'hardened.safetensors'}")
    return run


def _settings(given: dict[str, Any]) -> HardenSettings:
    settings = HardenSettings.checked(given)
    if settings.patch and Run.is_one(settings.patch[0]):
        keys = {*Situation.model_fields, "target", "untargeted"}
        given = overlay(
            {key: value for key, value in Run.open(settings.patch[0]).config().items() if key in keys}, given
        )
    settings = HardenSettings.checked(or_untargeted(given))
    if (
        len(settings.model) > 1
        or settings.surrogate
        or settings.queries
        or Spec.parse(settings.model[0]).source == "onnx"
    ):
        raise InputError("harden attacks one model directly. Give one --model in its PyTorch form, with no surrogate.")
    return settings
