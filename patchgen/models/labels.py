"""Finding the class that a user means."""

import difflib
import functools
from collections.abc import Callable, Sequence

from patchgen.errors import InputError


def short_name(label: str) -> str:
    """The first of a label's comma-separated synonyms."""
    return label.split(",")[0].strip()


def matching_classes(labels: Sequence[str], name: str) -> list[int]:
    """Classes with `name` as their label or one of its synonyms, ignoring case and underscores."""
    wanted = _plain(name)
    return [index for index, label in enumerate(labels) if wanted in map(_plain, [label, *label.split(",")])]


def find_class(labels: Sequence[str], target: str | int) -> int:
    """The index of a label or of a 0-based index; an unknown or ambiguous one is an `InputError`."""
    name = str(target).strip()
    if name.removeprefix("-").isdecimal():
        index = int(name)
        named = [] if isinstance(target, int) else matching_classes(labels, name)
        if 0 <= index < len(labels):
            if named and named != [index]:
                raise InputError(
                    f"The target {name} is both an index and the label of class {named[0]}. "
                    "In a config, `target = N` without quotes is always an index."
                )
            return index
        if not named:
            raise InputError(f"The model has no class {index}. Give an index from 0 to {len(labels) - 1}, or a label.")
    found = matching_classes(labels, name)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"The target {name!r} is ambiguous. Give one of these indices: {_list(labels, found)}.")
    close = [index for index, label in enumerate(labels) if _plain(name) in _plain(label)]
    names = [_plain(short_name(label)) for label in labels]
    close += [names.index(match) for match in difflib.get_close_matches(_plain(name), names, n=4)]
    hint = f"Close ones: {_list(labels, close)}" if close else f"Some are: {_list(labels, range(len(labels)))}"
    raise InputError(f"The model has no class called {name!r}. Give one of its labels or indices. {hint}.")


def class_finder(labels: Sequence[str]) -> Callable[[str], int | None]:
    """A quick, quiet `find_class` for photos' labels: a name first, then an index, else None."""

    @functools.cache
    def find(name: str) -> int | None:
        if name.isdecimal():
            return labels.index(name) if name in labels else int(name) if int(name) < len(labels) else None
        found = matching_classes(labels, name)
        return found[0] if len(found) == 1 else None

    return find


def _plain(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())


def _list(labels: Sequence[str], indices: Sequence[int]) -> str:
    return "; ".join(f"{index} ({labels[index]})" for index in list(dict.fromkeys(indices))[:8])
