"""Running a graph that was exported for one batch size on a batch of any size."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map


def in_batches_of(size: int | None, run: Callable[[Tensor], Any], inputs: Tensor) -> Any:
    if size is None:
        return run(inputs)
    filled = torch.cat([inputs, inputs[:1].expand(-len(inputs) % size, *inputs.shape[1:])])
    return tree_map(lambda *parts: torch.cat(parts)[: len(inputs)], *map(run, filled.split(size)))
