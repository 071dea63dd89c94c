"""A `torch.export` program. Loading one unpickles, so it counts as code."""

import logging
from typing import Any, Self

import torch
from torch import Tensor, nn

from patchgen.errors import InputError
from patchgen.models.sources.batches import in_batches_of
from patchgen.models.sources.parts import Options, Parts, kind_in
from patchgen.models.sources.weights import Weights


class _Program(nn.Module):
    def __init__(self, graph: nn.Module, batch: int | None) -> None:
        super().__init__()
        self.graph, self._batch = graph, batch

    def forward(self, inputs: Tensor) -> Any:
        return in_batches_of(self._batch, self.graph, inputs)

    def train(self, mode: bool = True) -> Self:
        """Its mode was fixed when it was exported."""
        return self


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    chatter = logging.getLogger("torch.export")
    chatter.addFilter(_no_tracebacks)
    try:
        program = torch.export.load(name)
    except Exception as error:
        raise InputError(f"{name} is not a program that this torch can load. Export it again.") from error
    finally:
        chatter.removeFilter(_no_tracebacks)
    shapes = [
        node.meta["val"].shape for node in program.graph.nodes if node.name in program.graph_signature.user_inputs
    ]
    if len(shapes) != 1 or len(shapes[0]) != 4:
        raise InputError(f"{name} must take one tensor, (batch, channels, height, width). Export it again.")
    batch, channels, height, width = (side if isinstance(side, int) else None for side in shapes[0])
    known = {"channels": "grey" if channels == 1 else "rgb", "input_size": (height or 224, width or 224)}
    net = _Program(program.module(), batch)
    return Parts(weights.put_in(net) if weights else net, kind_in(options), known)


def _no_tracebacks(record: logging.LogRecord) -> bool:
    return not record.exc_info
