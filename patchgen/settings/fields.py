"""The value types that settings share, and readable errors for them."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StrictInt, ValidationError

from patchgen.errors import InputError


class Settings(BaseModel):
    """An immutable group of settings in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        validate_default=True,
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build from the user's values, or raise an `InputError` that names each wrong one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("\n".join(cls._explain(problem) for problem in error.errors())) from None

    def only(self, group: type[Settings]) -> dict[str, Any]:
        return {key: getattr(self, key) for key in group.model_fields}

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        key = next((part for part in problem["loc"] if isinstance(part, str)), None)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
            remedy = f"Did you mean `{close[0]}`?" if close else "The command's --help lists the keys."
            return f"Unknown key `{key}`. {remedy}"
        return f"`{key}` cannot be {problem['input']!r:.80}: {message}." if key else message


def as_list(value: Any) -> Any:
    """Values alone or in a list, where any text may hold several with commas between them."""
    values = value if isinstance(value, list | tuple) else [value]
    return [part for each in values for part in (each.replace(" ", "").split(",") if isinstance(each, str) else [each])]


def _as_range(value: Any) -> Any:
    ends = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    if len(ends) not in {1, 2}:
        raise ValueError("give one number, or two as LOW:HIGH")
    return ends[0], ends[-1]


def within(low: float, high: float) -> AfterValidator:
    """Limits for both ends of a `Range`."""

    def check(value: tuple[float, float]) -> tuple[float, float]:
        if not low <= value[0] <= value[1] <= high:
            raise ValueError(f"give LOW:HIGH with the lower first, both from {low:g} to {high:g}")
        return value

    return AfterValidator(check)


def _as_pixels(value: Any) -> Any:
    sides = re.split("[xX]", value) if isinstance(value, str) else value
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise ValueError("give WIDTHxHEIGHT, such as 1280x720")
    return sides


def _check_pixels(value: tuple[int, int]) -> tuple[int, int]:
    if not all(16 <= side <= 16384 for side in value):
        raise ValueError("each side must be from 16 to 16384 pixels")
    return value


_SEVERAL = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
Texts = Annotated[tuple[str, ...], _SEVERAL]
Classes = Annotated[tuple[str | StrictInt, ...], _SEVERAL]
Range = Annotated[tuple[float, float], BeforeValidator(_as_range)]
Pixels = Annotated[tuple[int, int], BeforeValidator(_as_pixels), AfterValidator(_check_pixels)]
