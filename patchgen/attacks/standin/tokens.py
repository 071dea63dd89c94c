"""For a transformer: pass only the tokens that the patch touches."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from patchgen.models.frozen.rewriting import Function


@dataclass(frozen=True)
class TokenGrid:
    """How a network cuts a frame into tokens."""

    embedding: nn.Conv2d
    entry: nn.Module
    """The first module to take a flat list of them."""
    rows: int
    columns: int
    prefix: int
    """Tokens ahead of the grid, such as the class token."""

    @classmethod
    def find(cls, net: nn.Module, run: Function, frame: torch.Size) -> TokenGrid | None:
        """A candidate, which the caller must still check: not every such network ignores its tokens' order."""
        first = next((module for module in net.modules() if isinstance(module, nn.Conv2d)), None)
        stacks = [module for module in net.modules() if isinstance(module, nn.Sequential | nn.ModuleList)]
        if first is None or not stacks or first.kernel_size != first.stride:
            return None
        entry = max(stacks, key=lambda stack: sum(map(Tensor.numel, stack.parameters())))[0]
        shapes: list[torch.Size] = []
        with entry.register_forward_pre_hook(lambda _, args: shapes.extend(x.shape for x in args[:1])):
            run()
        rows, columns = (side // first.stride[0] for side in frame)
        if len(shapes) != 1 or len(shapes[0]) != 3 or not 0 <= shapes[0][1] - rows * columns <= 8:
            return None
        return cls(first, entry, rows, columns, shapes[0][1] - rows * columns)

    @property
    def count(self) -> int:
        return self.rows * self.columns

    @property
    def length(self) -> int:
        """Of the list of tokens."""
        return self.prefix + self.count

    @property
    def cell_px(self) -> int:
        return self.embedding.stride[0]

    def keep(self, centre_px: Tensor, lottery: Tensor, near: int, far_share: float) -> KeptTokens:
        """For each view, the `near` tokens closest to the patch and a share of the others, chosen by `lottery`."""
        cells, near = torch.arange(self.count, device=centre_px.device), min(near, self.count)
        centres = (torch.stack([cells % self.columns, cells // self.columns], 1) + 0.5) * self.cell_px
        order = (centre_px[:, None] - centres).norm(dim=2).argsort(1)
        sample = lottery[:, near:].argsort(1)[:, : math.ceil(far_share * (self.count - near))]
        return KeptTokens(self, torch.cat([order[:, :near], order[:, near:].gather(1, sample)], 1), near)


class KeptTokens:
    """For one pass. `cells` are (n, count): the `near` ones, from the patch's centre outwards, and then any others."""

    def __init__(self, grid: TokenGrid, cells: Tensor, near: int) -> None:
        self.grid, self.cells, self.near = grid, cells, near
        prefix = torch.arange(grid.prefix, device=cells.device).expand(len(cells), -1)
        self.places = torch.cat([prefix, cells + grid.prefix], 1)
        """Where those that are passed stand among all the tokens."""

    @contextmanager
    def alone(self) -> Iterator[None]:
        """The network embeds no other cells, and then drops their tokens."""
        with (
            self.grid.embedding.register_forward_pre_hook(self._stack),
            self.grid.embedding.register_forward_hook(self._spread),
            self.grid.entry.register_forward_pre_hook(self._drop),
        ):
            yield

    def _stack(self, _module: nn.Module, args: tuple[Tensor]) -> Tensor:
        """A picture that is one cell wide."""
        grid, frames = self.grid, args[0]
        cells = frames[..., : grid.rows * grid.cell_px, : grid.columns * grid.cell_px]
        cells = cells.unflatten(3, (grid.columns, -1)).unflatten(2, (grid.rows, -1))
        views = torch.arange(len(frames), device=frames.device)[:, None]
        return cells[views, :, self.cells // grid.columns, :, self.cells % grid.columns].transpose(1, 2).flatten(2, 3)

    def _spread(self, _module: nn.Module, _args: Any, stacked: Tensor) -> Tensor:
        tokens = stacked.flatten(2).mT
        blank = tokens.new_zeros(len(tokens), self.grid.count, tokens.shape[2])
        return blank.scatter_(1, self.cells[..., None].expand_as(tokens), tokens).mT.unflatten(2, (self.grid.rows, -1))

    def _drop(self, _module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        tokens = args[0]
        return tokens.gather(1, self.places[..., None].expand(-1, -1, tokens.shape[2])), *args[1:]
