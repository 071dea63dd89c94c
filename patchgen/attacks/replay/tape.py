"""A recording of every operation in a piece of work, forward and backward, which can be played on other inputs.

Modules, rewriting and autograd cost more than the arithmetic of a small pass, and hold the lock that lanes share.
`torch.compile` would remove them too, but takes longer than most budgets. A tape is ready after one step.
"""

import operator
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

Work = Callable[[], Sequence[Tensor]]
_Layout = tuple[tuple[int, ...], tuple[int, ...], int]
_ONE_AT_A_TIME = threading.Lock()
"""torch keeps one flag, for all threads, of whether a recorder is at work."""


@dataclass(slots=True)
class _Call:
    """Numbers are places in the tape's list of values."""

    function: Callable[..., Any]
    arguments: list[int]
    keywords: dict[str, Any]
    result: int
    has_effects: bool = False
    spent: list[int] = field(default_factory=list)
    """Values that no later call needs."""


class Tape:
    """Tensors other than the inputs are held by reference, so changes made to them in place are seen."""

    def __init__(self, work: Work, inputs: Sequence[Tensor]) -> None:
        """Runs `work`, which reads `inputs`, once."""
        recorder = _Recorder(inputs)
        with _ONE_AT_A_TIME, recorder:
            self.results = work()
        self._result = recorder.place(list(self.results))
        self._calls, self._values = _needed(recorder.calls, self._result, recorder.values), recorder.values
        self.faithful = recorder.faithful
        """False if chance was drawn, Python read a value, or a value decided a shape."""
        self.devices = recorder.devices

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        values: list[Any] = [*inputs, *self._values[len(inputs) :]]
        for call in self._calls:
            values[call.result] = call.function(*[values[place] for place in call.arguments], **call.keywords)
            for place in call.spent:
                values[place] = None
        return values[self._result]


def _needed(calls: list[_Call], result: int, values: list[Any]) -> list[_Call]:
    """The calls that lead to `result`, each told which values it is the last to use."""
    wanted, kept = {result}, []
    for call in reversed(calls):
        if call.result in wanted or call.has_effects:
            call.spent = [place for place in {call.result, *call.arguments} - wanted if values[place] is None]
            wanted.update(call.arguments)
            kept.append(call)
    return kept[::-1]


class _Recorder(TorchDispatchMode):
    """Each tensor that comes from the work is marked with its place. Any other value is a constant."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.values: list[Any] = []
        self.devices: set[torch.device] = set()
        self.faithful, self._mark = True, object()
        self._owners: dict[int, tuple[int, _Layout]] = {}
        """For a tensor that the work made, or a view of one: the place and layout of the one that owns the memory."""
        for tensor in inputs:
            self._note(tensor, self._hold(None))

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Else torch imports its compiler, which takes a second.

    def __torch_dispatch__(
        self, func: OpOverload, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        keywords = kwargs or {}
        result = func(*args, **keywords)
        self.faithful &= _is_repeatable(func, args, keywords)
        if not (func.is_view or func is torch.ops.aten._unsafe_view.default):
            has_effects = func._schema.is_mutable
            self._note(result, self._call(func._op, args, keywords, has_effects), owns=not has_effects)
        elif (source := self._find(args[0])) in self._owners:
            for view in result if isinstance(result, list | tuple) else [result]:
                self._note_view(view, *self._owners[source])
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
        call = _Call(function, [self.place(value) for value in args], keywords, self._hold(None), has_effects)
        self.calls.append(call)
        return call.result

    def _follow(self, function: Callable[[Any], Any], place: int) -> int:
        self.calls.append(_Call(function, [place], {}, self._hold(None)))
        return self.calls[-1].result

    def _hold(self, value: Any) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def _note(self, result: Any, place: int, *, owns: bool = False) -> None:
        if isinstance(result, Tensor):
            vars(result)["taped"] = self._mark, place
            self.devices.add(result.device)
            if owns and result.layout == torch.strided:
                self._owners[place] = place, _layout(result)
        elif isinstance(result, list | tuple):
            for index, item in enumerate(result):
                self._note(item, self._follow(operator.itemgetter(index), place), owns=owns)

    def _note_view(self, view: Tensor, owner: int, layout: _Layout) -> None:
        """Half of all operations are views, and any chain of them is one step from its owner, or none."""
        own = _layout(view)
        place = owner if own == layout else self._follow(operator.methodcaller("as_strided", *own), owner)
        self._owners[place] = owner, layout
        self._note(view, place)

    def _find(self, value: Any) -> int | None:
        mark, place = getattr(value, "taped", (None, None))
        return place if mark is self._mark else None


def _layout(tensor: Tensor) -> _Layout:
    return tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())


def _is_repeatable(func: OpOverload, args: Sequence[Any], keywords: dict[str, Any]) -> bool:
    if func is torch.ops.aten.index.Tensor:
        return all(index is None or index.dtype != torch.bool for index in args[1])
    reads = torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags
    draws = torch.Tag.nondeterministic_seeded in func.tags and "attention" not in func.__name__  # Its dropout is off.
    return not (reads or draws or any(isinstance(value, Tensor) for value in keywords.values()))
