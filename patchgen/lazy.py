"""A package's public names, loaded on first use so that importing it imports neither torch nor OpenCV."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. Each home is the module that defines the name; a subpackage's home is itself."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = homes[name]
        return pkgutil.resolve_name(f"{home}:" if home == f"{package}.{name}" else f"{home}:{name}")

    return find
