"""Noting down each operation that torch runs, and where its arguments come from."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

_Layout = tuple[tuple[int, ...], tuple[int, ...], int]
_UNDECLARED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")
_RESHAPES_IN_PLACE = ("as_strided_", "squeeze_", "unsqueeze_", "t_", "transpose_")


@dataclass(slots=True)
class Call:
    """Numbers are places in the tape's list of values."""

    function: Callable[..., Any]
    arguments: list[int]
    keywords: dict[str, Any]
    result: int
    has_effects: bool = False
    spent: list[int] = field(default_factory=list)
    """Values that no later call needs."""
    in_place: Callable[..., Any] | None = None
    """The same function, writing over its first argument."""


class Recorder(TorchDispatchMode):
    """Each tensor that comes from the work is marked with its place. Any other value is a constant."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.values: list[Any] = []
        self.devices: set[torch.device] = set()
        self.faithful, self._mark = True, object()
        self.owners: dict[int, tuple[int, _Layout]] = {}
        """For a tensor that the work made, or a view of one: the place and layout of the one that owns the memory."""
        self._given: dict[int, tuple[int, int]] = {}
        """For a contiguous input, or a view of one: that input's place, and where it starts in its memory."""
        for tensor in inputs:
            self._note(tensor, place := self._hold(None))
            if tensor.is_contiguous():
                self._given[place] = place, int(tensor.storage_offset())

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Else torch imports its compiler, which takes a second.

    def __torch_dispatch__(
        self, func: OpOverload, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        keywords = kwargs or {}
        result = func(*args, **keywords)
        self.faithful &= _is_repeatable(func, args, keywords)
        if not (func.is_view or func.overloadpacket.__name__ in _UNDECLARED_VIEWS + _RESHAPES_IN_PLACE):
            has_effects = func._schema.is_mutable
            place = self._call(func._op, args, keywords, has_effects)
            self.calls[-1].in_place = _in_place(func, args, result)
            if not (args and result is args[0]):
                self._note(result, place, owns=not has_effects)
        elif (source := self._find(args[0])) in self.owners or source in self._given:
            for view in result if isinstance(result, list | tuple) else [result]:
                self._note_view(view, source)
        elif source is not None:
            self._note(result, self._call(func._op, args, keywords))
        return result

    def place(self, value: Any) -> int:
        if (found := self._find(value)) is not None:
            return found
        if isinstance(value, list | tuple) and any(self._find(item) is not None for item in value):
            return self._call(lambda *items: items, value, {})
        return self._hold(value)

    def _call(
        self, function: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any], has_effects: bool = False
    ) -> int:
        call = Call(function, [self.place(value) for value in args], keywords, self._hold(None), has_effects)
        self.calls.append(call)
        return call.result

    def _follow(self, function: Callable[[Any], Any], place: int) -> int:
        self.calls.append(Call(function, [place], {}, self._hold(None)))
        return self.calls[-1].result

    def _hold(self, value: Any) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def _note(self, result: Any, place: int, *, owns: bool = False) -> None:
        if isinstance(result, Tensor):
            vars(result)["taped"] = self._mark, place
            self.devices.add(result.device)
            if owns and result.layout == torch.strided:
                self.owners[place] = place, _layout(result)
        elif isinstance(result, list | tuple):
            for index, item in enumerate(result):
                self._note(item, self._follow(operator.itemgetter(index), place), owns=owns)

    def _note_view(self, view: Tensor, source: int) -> None:
        """Half of all operations are views, and any chain of them is one step from its owner, or none."""
        size, stride, offset = own = _layout(view)
        if source in self.owners:
            owner, layout = self.owners[source]
            place = owner if own == layout else self._follow(operator.methodcaller("as_strided", *own), owner)
            self.owners[place] = owner, layout
        else:
            given, start = self._given[source]
            place = self._follow(lambda x: x.as_strided(size, stride, x.storage_offset() + offset - start), given)
            self._given[place] = given, start
        self._note(view, place)

    def _find(self, value: Any) -> int | None:
        mark, place = getattr(value, "taped", (None, None))
        return place if mark is self._mark else None


def _layout(tensor: Tensor) -> _Layout:
    return tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())


def _in_place(func: OpOverload, args: Sequence[Any], result: Any) -> Callable[..., Any] | None:
    """The twin of an element-by-element operation, if its result would fit exactly where its first argument is."""
    twins = getattr(torch.ops.aten, f"{func.overloadpacket.__name__}_", None)
    twin = getattr(twins, func._overloadname, None) if torch.Tag.pointwise in func.tags else None
    if twin is None or not (isinstance(args[0], Tensor) and isinstance(result, Tensor)):
        return None
    return twin._op if args[0].dtype == result.dtype and _layout(args[0]) == _layout(result) else None


def _is_repeatable(func: OpOverload, args: Sequence[Any], keywords: dict[str, Any]) -> bool:
    if func is torch.ops.aten.index.Tensor:
        return all(index is None or index.dtype != torch.bool for index in args[1])
    reads = torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags
    draws = torch.Tag.nondeterministic_seeded in func.tags and "attention" not in func.__name__  # Its dropout is off.
    return not (reads or draws or any(isinstance(value, Tensor) for value in keywords.values()))
