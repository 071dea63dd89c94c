"""Config files, and the order of precedence: a flag, then the TOML, then the default."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from patchgen.errors import InputError
from patchgen.files import read_text
from patchgen.settings.conditions import PRESETS, Conditions
from patchgen.settings.run import EvaluateSettings
from patchgen.settings.situation import DEFAULT_SIZE

MAX_BYTES = 1_000_000
_PATH_KEYS = ("photos", "test_photos", "printer", "shape")
_RIVALS = [("size", "distance_m"), ("seconds", "steps"), ("target", "untargeted")]
"""Pairs of keys that answer one question, so that a flag for either replaces a file's value for both."""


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

    def spec(name: Any) -> Any:
        match = re.fullmatch(r"(.+\.py)(:\w+)", name, re.IGNORECASE) if isinstance(name, str) else None
        return absolute(match[1]) + match[2] if match else name

    result = dict(values)
    for key in _PATH_KEYS:
        value = result.get(key)
        if isinstance(value, str | Path) and not (key == "shape" and value in ("circle", "square")):
            result[key] = absolute(value)
    if model := result.get("model"):
        result["model"] = [spec(name) for name in model] if isinstance(model, list | tuple) else spec(model)
    return result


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


def resolved(settings: EvaluateSettings) -> dict[str, Any]:
    """Every setting with its value, defaults and the preset's ranges included."""
    values = settings.model_dump(mode="json", exclude_none=True)
    if not settings.distance_m:
        values.setdefault("size", list(DEFAULT_SIZE))
    return anchored(values | {"world": settings.ranges.model_dump(mode="json")}, Path.cwd())


def config_text(settings: EvaluateSettings) -> str:
    return tomli_w.dumps(resolved(settings))
