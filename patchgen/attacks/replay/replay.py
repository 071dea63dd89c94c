"""Deciding when a step is recorded, and trusting the recording only once it has matched the real thing."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from torch import Tensor

from patchgen.attacks.replay.graph import Graph
from patchgen.attacks.replay.tape import Tape, Work
from patchgen.models.frozen.rewriting import FAILURES

PLAIN_STEPS = 16
"""Recording and checking cost what about this many replays save, so they wait until a form has lasted as long."""
PROVING_STEPS = 48
"""In a run that has lasted this long, forms last too, so they do not wait. Nor does a graph, which repays at once."""
TOLERANCE = 0.05
"""Largest relative error of a replay. On a CPU there is none, but a GPU adds in no fixed order."""
Player = Callable[[Sequence[Tensor]], Sequence[Tensor]]


class Replay:
    """Work that draws chance, or branches on its values, just runs as it is."""

    def __init__(self, *, allowed: bool = True) -> None:
        self._form: Hashable = None
        self._steps, self._refused = 0, not allowed
        self._due = 0
        """The last step that this form takes before it is recorded. Its first always fills caches."""
        self._tape: Tape | None = None
        self._player: Player | None = None
        self._graphs: dict[Hashable, Graph] = {}
        """Kept, since the heats of a race come back to the same forms. A CPU's tapes would hold packed weights."""
        self.shortcuts: list[str] = []

    def __call__(self, form: Hashable, work: Work, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """What `work` gives. Calls with one `form` may differ in the values of `inputs`, and in nothing else.

        The one call that checks a recording waits for the device.
        """
        if form != self._form:
            self._form, self._tape, self._player = form, None, self._graphs.get(form)
            self._due = self._steps + (1 if inputs[0].is_cuda or self._steps >= PROVING_STEPS else PLAIN_STEPS)
        self._steps += 1
        if self._player:
            return self._player(inputs)
        if self._refused or self._steps <= self._due:
            return work()
        if self._tape is None:
            self._tape = Tape(work, inputs)
            self._refused = not self._tape.faithful
            return self._tape.results
        expected = work()
        self._player = self._checked(self._tape, inputs, expected)
        self._refused = self._player is None
        return expected

    def forget(self) -> None:
        """Free every recording's memory."""
        self._form = self._tape = self._player = None
        self._graphs.clear()

    def _checked(self, tape: Tape, inputs: Sequence[Tensor], expected: Sequence[Tensor]) -> Player | None:
        """The quickest way to play `tape` that gives what is `expected`, on inputs that it was not recorded with."""

        def agrees(player: Player) -> bool:
            pairs = zip(player(inputs), expected, strict=True)
            return all((found - wanted).norm() <= TOLERANCE * wanted.norm() for found, wanted in pairs)

        if {device.type for device in tape.devices} == {"cuda"}:
            with suppress(*FAILURES):
                if agrees(graph := Graph(tape, inputs, next(iter(self._graphs.values()), None))):
                    self._graphs[self._form], self.shortcuts = graph, ["CUDA graphs"]
                    return graph
        with suppress(*FAILURES):
            if agrees(tape):
                self.shortcuts = self.shortcuts or ["replayed steps"]
                return tape
        return None
