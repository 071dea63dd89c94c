"""For a transformer: keep the tokens that the patch touches and a sample of the rest."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function, Handlers


@dataclass(frozen=True)
class TokenGrid:
    """The first module to take a flat list of tokens, and how those tokens tile the frame."""

    entry: nn.Module
    rows: int
    columns: int
    cell_px: int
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
        return cls(entry, rows, columns, first.stride[0], shapes[0][1] - rows * columns)

    @property
    def count(self) -> int:
        return self.rows * self.columns

    def keep(self, centre_px: Tensor, lottery: Tensor, near: int, far_share: float) -> KeptTokens:
        """For each view, the `near` tokens closest to the patch and a share of the others, chosen by `lottery`."""
        device, near = centre_px.device, min(near, self.count)
        cells = torch.arange(self.count, device=device)
        centres = (torch.stack([cells % self.columns, cells // self.columns], 1) + 0.5) * self.cell_px
        order = (centre_px[:, None] - centres).norm(dim=2).argsort(1) + self.prefix
        far = math.ceil(far_share * (self.count - near))
        sample = order[:, near:].gather(1, lottery[:, near:].argsort(1)[:, :far])
        kept = torch.cat([torch.arange(self.prefix, device=device).expand(len(order), -1), order[:, :near], sample], 1)
        weight = torch.zeros(kept.shape[1], device=device)
        weight[self.prefix + near :] = math.log(max(1, self.count - near) / max(1, far))
        return KeptTokens(self.entry, kept, weight, slice(self.prefix, self.prefix + max(1, near // 2)))


class KeptTokens:
    """For one pass. Attention counts each sampled token as all those that it stands for."""

    def __init__(self, entry: nn.Module, kept: Tensor, log_weight: Tensor, near: slice) -> None:
        self.entry, self._kept, self._log_weight, self._near = entry, kept, log_weight, near
        self._first_rows: list[Tensor] = []

    def attention(self) -> Tensor | float:
        """The log of the share of the first token's attention that goes to the patch: a mean over layers and heads."""
        if not self._first_rows:
            return 0.0
        scores = torch.cat(self._first_rows, 1).float()
        return (scores[..., self._near].logsumexp(-1) - scores.logsumexp(-1)).mean(1)

    def drop(self, _module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        tokens = args[0]
        return tokens.gather(1, self._kept[..., None].expand(-1, -1, tokens.shape[2])), *args[1:]

    def handlers(self) -> Handlers:
        return {functional.scaled_dot_product_attention: self._attend}

    def _attend(self, plain: Function, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        masked = args or kwargs.get("attn_mask") is not None or kwargs.get("is_causal")
        if masked or query.ndim != 4 or key.shape[-2] != len(self._log_weight):
            return plain(query, key, value, *args, **kwargs)
        scores = (query * (kwargs.get("scale") or query.shape[-1] ** -0.5)) @ key.mT + self._log_weight.to(query.dtype)
        self._first_rows.append(scores[:, :, 0])
        return scores.softmax(-1) @ value
