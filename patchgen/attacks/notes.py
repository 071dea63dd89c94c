"""A transformer's keys and values for clean scenes. They are large, so only the latest scenes' are held."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from patchgen.attacks.scenes import ScenePool
from patchgen.attacks.standin.attention import Noting
from patchgen.attacks.standin.standin import StandIn
from patchgen.attacks.standin.tokens import TokenGrid

HELD_BATCHES = 8


class SceneNotes:
    """Training visits the pool's scenes in order, round and round. Each visit has a row until a later one needs it."""

    def __init__(self, pool: ScenePool, standin: StandIn, grid: TokenGrid) -> None:
        self._pool, self._standin, self._grid, self._batch = pool, standin, grid, pool.batch
        self._rows = min(len(pool), HELD_BATCHES * self._batch)
        self._tables: list[Tensor] = []
        self._held: dict[int, int] = {}
        """From the first row of each batch to the visit that it holds."""

    @torch.no_grad()
    def open(self, reached: int) -> range:
        """Make ready the latest visits of the first `reached`. What they hold depends on no earlier call."""
        last = len(self._pool) if self._rows == len(self._pool) else math.inf
        end = int(min(last, self._batch * math.ceil(reached / self._batch)))
        start = max(0, end - self._rows)
        for visit in range(start, end, self._batch):
            if self._held.get(visit % self._rows) != visit:
                self._note(visit, min(self._batch, end - visit))
        return range(start, min(reached, end))

    def at(self, visit: Tensor) -> Iterator[Tensor]:
        """Each is gathered only when its layer needs it."""
        rows = visit % self._rows
        return (table.index_select(0, rows) for table in self._tables)

    def _note(self, visit: int, count: int) -> None:
        self._pool.note(visit, count, self._standin, noting := Noting(self._grid))
        self._tables = self._tables or [
            each.new_zeros(self._rows, *each.shape[1:], dtype=torch.bfloat16) for each in noting.notes
        ]
        row = visit % self._rows
        for table, each in zip(self._tables, noting.notes, strict=True):
            table[row : row + count] = each
        self._held[row] = visit
