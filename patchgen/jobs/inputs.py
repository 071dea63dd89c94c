"""From what the user typed to settings, and from settings to scenes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from patchgen.errors import InputError
from patchgen.files import StrPath
from patchgen.listener import Listener
from patchgen.photos.photos import Photos, TooAlikeError
from patchgen.reporting.run import Run
from patchgen.settings.config import SPEC_KEYS, anchored, overlay, read_config, resolved
from patchgen.settings.model import ModelOptions
from patchgen.settings.run import Scenery, TrainSettings
from patchgen.settings.spec import Spec

MAX_PHOTOS = 1200
"""A larger --photos is sampled down to this before it is split. More would cost time and change little."""
_FREE_ON_RESUME = {"seconds", "steps", "device"}


@dataclass(frozen=True)
class Scenes:
    """Both sides are checked already, so nothing decodes them again for their fingerprints."""

    fit: Photos
    held_out: Photos


def given_values(config: StrPath | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """All that the user asked for: `values` laid over their config."""
    return overlay(read_config(Path(config)) if config else {}, anchored(values, Path.cwd()))


def or_untargeted(given: dict[str, Any]) -> dict[str, Any]:
    """For the commands that are untargeted unless the user names a target."""
    return given | {"untargeted": True} if given.get("target") is None else given


def settings_for(run: Run, given: Mapping[str, Any]) -> TrainSettings:
    """A run's own settings with the user's laid over them, for scoring its patch."""
    own = run.patch_config()
    _refuse_code(own, given, "model")
    if _specs(given, "model") and not any(spec.is_bare or spec.runs_code for spec in _specs(given, "model")):
        is_same = _specs(given, "model") == _specs(own, "model")
        own = {key: value for key, value in own.items() if is_same or key not in ModelOptions.model_fields}
    return TrainSettings.checked(overlay(own, given))


def started_or_resumed[Resumable: TrainSettings](
    kind: type[Resumable], given: Mapping[str, Any], out: StrPath, *, resume: bool, overwrite: bool
) -> tuple[Resumable, Run | None]:
    """The settings, and the run that they go on with if there is one."""
    if resume and overwrite:
        raise InputError("--resume continues a run and --overwrite replaces it. Give only one.")
    if not resume:
        Run.check_free(out, overwrite=overwrite)
        return kind.checked(given), None
    run = Run.open(out)
    if run.record.training is None:
        raise InputError(f"{run.folder} holds no training of its own, so there is nothing to resume.")
    if (run.record.audit is None) != (kind is TrainSettings):
        command = "audit" if run.record.audit else "train"
        raise InputError(f"{run.folder} was begun by another command. Run: patchgen {command} --resume --out {out}")
    _refuse_code(own := run.config(), given, *SPEC_KEYS)
    settings = kind.checked(overlay(own, given))
    before, now = resolved(kind.checked(own)), resolved(settings)
    changed = [key for key in before | now if key not in _FREE_ON_RESUME and str(before.get(key)) != str(now.get(key))]
    if changed:
        raise InputError(f"--resume cannot change {', '.join(changed)}. Leave that out, or start a new run.")
    return settings, run


def training_scenes(settings: Scenery, seed: int, listener: Listener) -> Scenes:
    """Scenes to train on, and others that share no group with them to score on."""
    listener.progress("Reading scenes", None)
    photos = Photos.open(settings.photos).sample(MAX_PHOTOS) if settings.photos else Photos.builtin()
    if settings.test_photos:
        fit = (photos if settings.photos else photos.split()[0]).checked()
        return Scenes(fit, Photos.open(settings.test_photos).checked())
    photos = photos.checked()
    try:
        fit, held_out = photos.split(settings.held_out or 1 / 3, seed=seed)
    except TooAlikeError:
        listener.say(
            f"All of {photos.source} shows one scene, so it is kept for scoring. Training uses built-in scenes."
        )
        fit, held_out = Photos.builtin().split()[0].checked(), photos
    return Scenes(fit, held_out)


def say_unreadable(reasons: tuple[str, ...], listener: Listener) -> None:
    if reasons:
        listener.say(f"{len(reasons)} files could not be read and were left out. The first: {reasons[0]}")


def _specs(values: Mapping[str, Any], key: str) -> list[Spec]:
    named = values.get(key) or ()
    return [
        Spec.parse(each) for each in (named if isinstance(named, list | tuple) else [named]) if isinstance(each, str)
    ]


def _refuse_code(own: Mapping[str, Any], given: Mapping[str, Any], *keys: str) -> None:
    """Code is never loaded on a run's word alone."""
    for key in keys:
        if key not in given and (spec := next((spec for spec in _specs(own, key) if spec.runs_code), None)):
            raise InputError(
                f"This run's {key}, {spec}, is code, and opening a run never runs code. If you trust that file, "
                f"name it again with --{key}."
            )
