"""The run folder. It is data only, and every file in it is written atomically."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from patchgen.errors import InputError
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath, read_text, write_atomically
from patchgen.patch import Patch, Purpose
from patchgen.reporting.records import FORMAT, AuditRecord, EvaluationRecord, RunRecord, SessionRecord
from patchgen.settings.audit import AuditSettings
from patchgen.settings.config import config_text, overlay, read_config, resolved
from patchgen.settings.fields import Settings
from patchgen.settings.run import TrainSettings

MAX_RECORD_BYTES = 100_000_000
_OWN_FILES = (
    *("config.toml", "patch.png", "proof.png", "sheet.pdf", "cards.pdf", "report.html", "report.json"),
    *("checkpoint.safetensors", "trials/simulated-*.csv", "trials/camera-*.csv", "shop/sticker-*mm.*"),
    *("trials/study-*.csv", "studies/patch-*.png"),
    *(f"examples/{attack}-*.[0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9].png" for attack in ("fgsm", "pgd")),
    "run.json",
)
_FITTED_FILES = ("alarm.json", "trained.safetensors", "hardened.safetensors")
"""Users have files with such names too, so these are patchgen's only in a run from `perturb` or `harden`."""


class Run:
    def __init__(self, folder: StrPath, record: RunRecord) -> None:
        self.folder = Path(folder)
        self.record = record

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    @staticmethod
    def is_one(folder: StrPath) -> bool:
        return (Path(folder) / "run.json").is_file()

    @classmethod
    def open(cls, folder: StrPath) -> Run:
        path = Path(folder) / "run.json"
        if not cls.is_one(folder):
            raise InputError(f"{folder} is not a run folder: it has no run.json. Name the --out of a `patchgen train`.")
        try:
            values = json.loads(read_text(path, max_bytes=MAX_RECORD_BYTES))
            if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
                raise InputError(f"{folder} has format {values['format']}, from a newer patchgen. Upgrade to open it.")
            return cls(folder, RunRecord.model_validate(values))
        except (json.JSONDecodeError, ValidationError, RecursionError) as error:
            raise InputError(f"{path} is damaged. Restore it, or score patch.png with `patchgen evaluate`.") from error

    @staticmethod
    def check_free(folder: StrPath, *, overwrite: bool) -> None:
        """Refuse a place that holds a run already, unless it is to be replaced."""
        if not overwrite and (taken := _own_files(Path(folder))):
            raise InputError(
                f"{folder} already holds {taken[-1].name}. Choose another --out, give --overwrite to replace that "
                "run, or continue its training with --resume."
            )

    @classmethod
    def create(cls, folder: StrPath, settings: Settings, record: RunRecord, *, overwrite: bool = False) -> Run:
        """Start a run. Replacing one removes only the files that patchgen wrote."""
        cls.check_free(folder, overwrite=overwrite)
        run = cls(folder, record)
        stale = set(_own_files(run.folder)) - {run / "config.toml"}
        fitted = [path for name in _FITTED_FILES if (path := run / name).exists()]
        are_own = bool(fitted) and _holds_fitted(run.folder)
        for path in fitted:
            is_input = any(str(path.absolute()) in str(value) for value in resolved(settings).values())
            if is_input if are_own else record.fits:
                raise InputError(f"This run would replace {path}, which you still need. Choose another --out.")
        stale |= set(fitted * are_own)
        run.save_settings(settings)
        for path in stale:
            path.unlink()
        run.save()
        return run

    def save(self) -> None:
        write_atomically(self / "run.json", self.record.model_dump_json())

    def save_settings(self, settings: Settings) -> None:
        write_atomically(self / "config.toml", config_text(settings))

    def config(self) -> dict[str, Any]:
        return overlay(read_config(self / "config.toml"), {})

    def settings(self) -> TrainSettings:
        return TrainSettings.checked(self.patch_config())

    def patch_config(self) -> dict[str, Any]:
        """Its config without the keys that only an audit has."""
        spare = AuditSettings.model_fields.keys() - TrainSettings.model_fields.keys()
        return {key: value for key, value in self.config().items() if key not in spare}

    def patch(self) -> Patch:
        """The saved file, read back."""
        if self.record.fits:
            raise InputError(f"{self.folder} is from `perturb` or `harden`. Name a run from `train` or `audit`.")
        if not (self / "patch.png").exists():
            raise InputError(f"{self.folder} has no patch yet. Run: patchgen train --resume --out {self.folder}")
        settings, training = self.settings(), self.record.training
        patch = Patch.load(self / "patch.png", size_mm=settings.size_mm)
        if training is None:
            return patch
        models, seen = tuple(training.models), frozenset(training.seen)
        return replace(
            patch,
            purpose=Purpose(
                models,
                settings.target,
                training.goal,
                settings.situation,
                training.distance_m,
                seen,
                training.thresholds,
            ),
        )

    def scored(self) -> EvaluationRecord:
        """The latest evaluation, which must be of the patch as it is now."""
        if not self.record.evaluations or self.record.evaluations[-1].patch != self.patch().digest:
            raise InputError(
                f"The patch.png in {self.folder} has not been scored. Run: patchgen evaluate {self.folder}"
            )
        return self.record.evaluations[-1]

    def sessions(self) -> list[SessionRecord]:
        """Those with the patch and the goal that were scored last."""
        scored = self.scored()
        return [each for each in self.record.sessions if (each.patch, each.goal) == (scored.patch, scored.goal)]

    def filmed(self) -> Trials:
        return Trials(row for entry in self.sessions() for row in self.trials(entry))

    def audit(self) -> AuditRecord | None:
        """Its studies are of one patch, so they lapse if that file changes."""
        audit = self.record.audit
        return audit if audit and audit.patch == self.record.evaluations[-1].patch else None

    def patch_path(self, stem: str) -> Path:
        """Of a further patch, from an audit or from `harden`."""
        return self / f"studies/patch-{stem}.png"

    def trials_path(self, entry: EvaluationRecord | SessionRecord | str) -> Path:
        if isinstance(entry, str):
            return self / f"trials/study-{entry}.csv"
        return self / f"trials/{'camera' if isinstance(entry, SessionRecord) else 'simulated'}-{entry.number:03}.csv"

    def trials(self, entry: EvaluationRecord | SessionRecord) -> Trials:
        return Trials.load(self.trials_path(entry))


def _holds_fitted(folder: Path) -> bool:
    try:
        return Run.open(folder).record.fits
    except InputError:
        return False


def _own_files(folder: Path) -> list[Path]:
    return [path for pattern in _OWN_FILES for path in folder.glob(pattern)]
