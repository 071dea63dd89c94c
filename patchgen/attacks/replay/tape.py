"""A recording of every operation in a piece of work, forward and backward, which can be played on other inputs.

Modules, rewriting and autograd cost more than the arithmetic of a small pass, and hold the lock that lanes share.
`torch.compile` would remove them too, but takes longer than most budgets. A tape is ready after one step.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from patchgen.attacks.replay.recorder import Call, Recorder

Work = Callable[[], Sequence[Tensor]]
_ONE_AT_A_TIME = threading.Lock()
"""torch keeps one flag, for all threads, of whether a recorder is at work."""


class Tape:
    """Tensors other than the inputs are held by reference, so changes made to them in place are seen."""

    def __init__(self, work: Work, inputs: Sequence[Tensor]) -> None:
        """Runs `work`, which reads `inputs`, once."""
        recorder = Recorder(inputs)
        with _ONE_AT_A_TIME, recorder:
            self.results = work()
        self._result = recorder.place(list(self.results))
        self._calls, self._values = _needed(recorder.calls, self._result, recorder.values), recorder.values
        _reuse_memory(self._calls, {place: owner for place, (owner, _) in recorder.owners.items()})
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


def _needed(calls: list[Call], result: int, values: list[Any]) -> list[Call]:
    """The calls that lead to `result`, each told which values it is the last to use."""
    wanted, kept = {result}, []
    for call in reversed(calls):
        if call.result in wanted or call.has_effects:
            call.spent = [place for place in {call.result, *call.arguments} - wanted if values[place] is None]
            wanted.update(call.arguments)
            kept.append(call)
    return kept[::-1]


def _reuse_memory(calls: list[Call], owners: dict[int, int]) -> None:
    """Write over what nothing else will read. That memory is in the cache already, so it takes about half the time."""
    read: set[int] = set()
    for call in reversed(calls):
        used = [owners.get(place) for place in call.arguments]
        if call.in_place and used[0] is not None and used[0] not in read and used.count(used[0]) == 1:
            call.function = call.in_place
        read.update(owner for owner in used if owner is not None)
