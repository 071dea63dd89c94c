"""A tape as a CUDA graph, so that a whole step is one launch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from patchgen.attacks.replay.tape import Tape


class Graph:
    """A graph reads and writes fixed memory, so inputs are copied in and results are copied out.

    It works in the memory of an earlier graph, `beside`, so the two must not run at once.
    """

    def __init__(self, tape: Tape, inputs: Sequence[Tensor], beside: Graph | None) -> None:
        self._tape = tape  # It holds the constants that the graph points to.
        self._inputs = [tensor.detach().clone() for tensor in inputs]
        self._graph: torch.cuda.CUDAGraph = torch.cuda.CUDAGraph()
        self._stream: torch.cuda.Stream = beside._stream if beside else torch.cuda.Stream(inputs[0].device)
        self._stream.wait_stream(torch.cuda.current_stream(inputs[0].device))
        pool = beside._graph.pool() if beside else None
        with torch.cuda.stream(self._stream):
            tape(self._inputs)  # Libraries set up their workspace for a stream on first use, which cannot be captured.
            with torch.cuda.graph(self._graph, pool, self._stream, capture_error_mode="thread_local"):
                self._results = tape(self._inputs)

    @torch.no_grad()
    def __call__(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        torch._foreach_copy_(self._inputs, list(inputs))
        self._graph.replay()
        return [result.clone() for result in self._results]
