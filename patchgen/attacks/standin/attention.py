"""Giving a transformer's kept tokens the rest of their frame back.

A patch gains little by changing the tokens that are far from it, so attention can take their keys and values from the
clean scene. A sample of those tokens would lose the scene's own subject, which is what a patch must beat.
"""

import math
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
        self._count = grid.length
        self.notes: list[Tensor] = []

    def handlers(self) -> Handlers:
        return {functional.scaled_dot_product_attention: self._attend}

    def _attend(self, plain: Function, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if key.shape[-2] == self._count:
            self.notes += [key, value]
        return plain(query, key, value, *args, **kwargs)


class Recalling:
    """For one pass over the `kept` tokens. `notes` are those of each view's scene."""

    def __init__(self, kept: KeptTokens, notes: Iterable[Tensor]) -> None:
        grid, self._places, self._notes = kept.grid, kept.places, iter(notes)
        blank = torch.zeros(len(self._places), grid.length, device=self._places.device)
        self._replaced = blank.scatter_(1, self._places, -math.inf)[:, None, None]
        self._inner = slice(grid.prefix, grid.prefix + max(1, kept.near // 2))
        self._first_rows: list[Tensor] = []

    def handlers(self) -> Handlers:
        return {functional.scaled_dot_product_attention: self._attend}

    def attention(self) -> Tensor:
        """The log of the share of the first token's attention that goes to the patch: a mean over layers and heads."""
        scores = torch.cat(self._first_rows, 1).float()
        return (scores[..., self._inner].logsumexp(2) - scores.logsumexp(2)).mean(1)

    def _attend(self, plain: Function, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """In two parts, since torch's own would also work out a gradient for the notes."""
        if key.shape[-2] != self._places.shape[1]:
            return plain(query, key, value, *args, **kwargs)
        clean_key, clean_value = (next(self._notes).to(query.dtype) for _ in range(2))
        query = query.contiguous() * (kwargs.get("scale") or query.shape[3] ** -0.5)
        scores = torch.cat([query @ key.mT, query @ clean_key.mT + self._replaced.to(query.dtype)], 3)
        self._first_rows.append(scores[:, :, 0])
        own, clean = scores.softmax(3).split([key.shape[2], clean_key.shape[2]], 3)
        return own @ value + clean @ clean_value
