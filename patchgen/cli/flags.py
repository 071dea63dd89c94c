"""Flags made from settings, so that each option, its default and its help are declared once."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_args, get_origin

from cyclopts import Group, Parameter

from patchgen.settings.fields import Settings
from patchgen.settings.model import ModelOptions

_SETTINGS = Group("Settings", sort_key=2)
_MODEL = Group("Your own model", sort_key=3)


def flags_from[Command: Callable[..., Any]](
    *groups: type[Settings], leave_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace a command's `**values` by a flag for each setting. It gets only those given, as the user typed them."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        fields = {name: field for group in groups for name, field in group.model_fields.items()}
        for name, field in fields.items():
            if name in leave_out or get_origin(field.annotation) is dict:
                continue
            is_switch, is_list = field.annotation is bool, get_args(field.annotation)[1:] == (...,)
            default = field.default
            if isinstance(default, tuple):
                default = ("," if is_list else "x").join(map(str, default)) or None
            text = " ".join((field.description or "").split())
            options = Parameter(
                help=text if default is None or is_switch else f"{text} Default: {default}.",
                negative=None if default is True else (),
                show_default=False,
                metavar="" if is_switch else name.rpartition("_")[2].upper(),
                group=_MODEL if name in ModelOptions.model_fields else _SETTINGS,
            )
            annotation = Annotated[(bool if is_switch else list[str] if is_list else str) | None, options]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
