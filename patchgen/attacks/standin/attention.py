"""Giving a transformer's kept tokens the rest of their frame back.

A patch barely changes the tokens that are far from it, so attention can take their keys and values from the clean
scene. A sample of those tokens would not do: it loses the scene's own subject, which is what a patch must beat.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from patchgen.attacks.standin.tokens import KeptTokens, TokenGrid
from patchgen.models.frozen.rewriting import Function, Handlers


class Noting:
    """For one pass over whole frames. Each layer adds its keys and then its values, (n, heads, tokens, width)."""

    def __init__(self, grid: TokenGrid) -> None:
        self._count = grid.prefix + grid.count
        self.notes: list[Tensor] = []

    def handlers(self) -> Handlers:
        return {functional.scaled_dot_product_attention: self._attend}

    def _attend(self, plain: Function, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if key.shape[-2] == self._count:
            self.notes += [key, value]
        return plain(query, key, value, *args, **kwargs)


class Recalling:
    """For one pass over the `kept` tokens. `notes` are those of each view's scene, and are written on."""

    def __init__(self, kept: KeptTokens, notes: Iterable[Tensor]) -> None:
        self._places, self._notes = kept.places[:, None], iter(notes)
        self._inner = self._places[..., -kept.cells.shape[1] :][..., : max(1, kept.cells.shape[1] // 2)]
        self._first_rows: list[Tensor] = []

    def handlers(self) -> Handlers:
        return {functional.scaled_dot_product_attention: self._attend}

    def attention(self) -> Tensor:
        """The log of the share of the first token's attention that goes to the patch: a mean over layers and heads."""
        scores = torch.cat(self._first_rows, 1).float()
        inner = scores.gather(2, self._inner.expand(-1, scores.shape[1], -1))
        return (inner.logsumexp(2) - scores.logsumexp(2)).mean(1)

    def _attend(self, plain: Function, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if key.shape[-2] != self._places.shape[2]:
            return plain(query, key, value, *args, **kwargs)
        key, value = (
            next(self._notes).to(own.dtype).scatter_(2, self._places[..., None].expand_as(own), own)
            for own in (key, value)
        )
        self._first_rows.append(((query[:, :, :1] * (kwargs.get("scale") or query.shape[3] ** -0.5)) @ key.mT)[:, :, 0])
        return plain(query, key, value, *args, **kwargs)
