"""Giving a window the rest of its frame back.

A network that averages over the whole picture, in its head or in squeeze-and-excitation, would take a window for the
whole. Each such average is instead blended, by area, with the one recorded from the clean scene.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function, Handlers


class SceneContext:
    """For one pass. With no `recorded` averages it records them in `averages`."""

    def __init__(self, recorded: list[Tensor] | None = None, window_share: float = 1.0) -> None:
        self.averages: list[Tensor] = []
        self._recorded = None if recorded is None else iter(recorded)
        self._window_share = window_share

    def handlers(self) -> Handlers:
        averaging: list[Function] = [torch.mean, Tensor.mean, functional.adaptive_avg_pool2d]
        return dict.fromkeys(averaging, self._average)

    def _average(self, plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        over = args[0] if args else kwargs.get("dim", kwargs.get("output_size"))
        if plain is functional.adaptive_avg_pool2d:
            is_global = over in (1, (1, 1), [1, 1])
        else:
            is_global = x.ndim == 4 and isinstance(over, tuple | list) and len(over) == 2
        if not is_global:
            return plain(x, *args, **kwargs)
        if self._recorded is None:
            self.averages.append(plain(x, *args, **kwargs))
            return self.averages[-1]
        # A sum, because a mean's gradient is written out in full, and in the wrong memory layout.
        recorded, total = next(self._recorded), x.sum((2, 3) if plain is functional.adaptive_avg_pool2d else over)
        weight = self._window_share * total.numel() / x.numel()
        return torch.add(recorded * (1 - self._window_share), total.view_as(recorded), alpha=weight)
