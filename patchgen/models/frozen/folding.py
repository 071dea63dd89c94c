"""Finding each convolution whose output goes to a batch norm and nowhere else."""

import copy
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from patchgen.models.frozen.rewriting import Function


def frozen_copy(net: nn.Module) -> nn.Module:
    """Detectors write their frozen batch norms out as arithmetic. The copy has real ones, which can be folded."""
    net = copy.deepcopy(net)
    for path, module in list(net.named_modules()):
        if type(module).__name__.endswith("FrozenBatchNorm2d"):
            state = module.state_dict()
            norm = nn.BatchNorm2d(len(state["weight"]), getattr(module, "eps", 1e-5)).to(state["weight"])
            norm.load_state_dict(state, strict=False)
            net.set_submodule(path, norm)
    return net.eval().requires_grad_(False)


class NormFinder(TorchFunctionMode):
    """Run a network under this once, then read `affines` and `pairs`. Parameters are known by their `id`."""

    def __init__(self) -> None:
        super().__init__()
        self.affines: dict[int, tuple[Tensor, Tensor]] = {}
        """From a batch norm's running mean to the scale and shift that it amounts to."""
        self._made: dict[int, tuple[Tensor, int]] = {}
        self._uses: Counter[int] = Counter()
        self._normed: dict[int, int] = {}

    @property
    def pairs(self) -> dict[int, int]:
        """From a convolution's weight to the running mean of the batch norm that it can absorb."""
        return {self._made[output][1]: mean for output, mean in self._normed.items() if self._uses[output] == 1}

    def __torch_function__(
        self, func: Function, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if any(isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
            self._uses.update(id(leaf) for leaf in tree_leaves((args, kwargs)) if id(leaf) in self._made)
        if func is torch.conv2d and len(args) > 1 and isinstance(args[1], nn.Parameter):
            self._made[id(result)] = (result, id(args[1]))  # Holding the result keeps its id from being reused.
        elif func is functional.batch_norm:
            self._note_norm(*args, **kwargs or {})
        return result

    def _note_norm(
        self,
        x: Tensor,
        mean: Tensor | None,
        variance: Tensor,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> None:
        if training or mean is None or x.ndim != 4:
            return
        scale = (variance.float() + eps).rsqrt() * (1 if weight is None else weight)
        self.affines[id(mean)] = (scale, (0 if bias is None else bias) - mean * scale)
        if id(x) in self._made:
            self._normed[id(x)] = id(mean)
