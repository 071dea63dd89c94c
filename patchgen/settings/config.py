"""Config files, and the order of precedence: a flag, then the TOML, then the default."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from patchgen.errors import InputError
from patchgen.files import PICTURE_SUFFIXES, read_text
from patchgen.settings.conditions import PRESETS, Conditions
from patchgen.settings.fields import Settings
from patchgen.settings.situation import DEFAULT_SIZE, SIZE_KEYS, Situation
from patchgen.settings.spec import Spec

MAX_BYTES = 1_000_000
SPEC_KEYS = ("model", "surrogate", "transfer", "backbone")
_PATH_KEYS = ("photos", "test_photos", "printer", "shape", "labels", "objects", "patch")
_WORDS = {"shape": ("circle", "square"), "objects": ("model",)}
_RIVALS = [SIZE_KEYS, ("seconds", "steps"), ("target", "untargeted")]
"""Keys that answer one question, so that a flag for any of them replaces a file's value for all."""


def read_config(path: Path) -> dict[str, Any]:
    """A config's values, with its paths taken from the config's own folder."""
    try:
        values = tomllib.loads(read_text(path, max_bytes=MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, write decimals with a point, "
            "and write Windows paths with forward slashes."
        ) from error
    return anchored(values, path.parent)


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`values` with every relative path made absolute from `folder`."""

    def absolute(path: str | Path) -> str:
        return str((folder / Path(path).expanduser()).absolute())

    def placed(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple) and key != "labels":
            return [placed(key, each) for each in value]
        if not isinstance(value, str | Path) or value in _WORDS.get(key, ()):
            return value
        if key in SPEC_KEYS:
            return str(Spec.parse(str(value), folder).with_paths(absolute))
        if key == "defence" and str(value).startswith("detect:"):
            return f"detect:{absolute(str(value).removeprefix('detect:'))}"
        is_picture = key == "target" and Path(value).suffix.lower() in PICTURE_SUFFIXES
        return absolute(value) if key in _PATH_KEYS or is_picture else value

    return {key: placed(key, value) for key, value in values.items()}


def overlay(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with each value in `over` taking the place of its own."""
    replaced = {key for pair in _RIVALS if any(over.get(key) for key in pair) or over.get(pair[0]) == 0 for key in pair}
    result = {key: value for key, value in base.items() if key not in replaced} | dict(over)
    preset, world = base.get("conditions", "printed"), base.get("world")
    if isinstance(world, dict) and isinstance(preset, str) and preset in PRESETS:
        # A resolved config spells out its whole preset. Only the ranges that the user changed outlive that preset.
        spelled = Conditions.checked(PRESETS[preset]).model_dump(mode="json")
        result["world"] = {key: value for key, value in world.items() if value != spelled.get(key)} | over.get(
            "world", {}
        )
    return result


def resolved(settings: Settings) -> dict[str, Any]:
    """Every setting with its value, defaults and the preset's ranges included."""
    values = {key: value for key, value in settings.model_dump(mode="json", exclude_none=True).items() if value != []}
    if isinstance(settings, Situation):
        size = {} if values.keys() & SIZE_KEYS else {"size": list(DEFAULT_SIZE)}
        values |= size | {"world": settings.ranges.model_dump(mode="json")}
    return anchored(values, Path.cwd())


def config_text(settings: Settings) -> str:
    return tomli_w.dumps(resolved(settings))
