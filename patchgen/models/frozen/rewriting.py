"""Swapping the torch functions that a network calls, however it is written, without touching its modules."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import overrides
from torch.nn.functional import multi_head_attention_forward

Function = Callable[..., Any]
Handlers = Mapping[Function, Function]
"""From a torch function to its replacement, which is called with that function and then its arguments."""
FAILURES = (RuntimeError, AssertionError, ValueError, TypeError, IndexError, AttributeError, StopIteration)
"""How a network shows that it cannot take a rewrite."""


class Rewriting(overrides.TorchFunctionMode):
    def __init__(self, handlers: Handlers) -> None:
        super().__init__()
        self._handlers = handlers

    def __torch_function__(
        self, func: Function, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is multi_head_attention_forward:  # torch would hide the calls that it makes.
            with self:
                return overrides.redispatch_function(func, types, args, kwargs or {})
        handler = self._handlers.get(func)
        return handler(func, *args, **kwargs or {}) if handler else func(*args, **kwargs or {})
