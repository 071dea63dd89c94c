"""Letting a network take a window, and finding out whether one will mislead it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from patchgen.models.frozen.rewriting import Function, Handlers

_ANY_SIZE = {"strict_img_size": False, "dynamic_mask": True}


def of_any_size(net: nn.Module) -> nn.Module:
    """Changes `net`. Some of timm's layers, such as Swin's, take other sizes only when told to."""
    for module in net.modules():
        if type(module).__module__.startswith("timm."):
            vars(module).update({name: value for name, value in _ANY_SIZE.items() if name in vars(module)})
    return net


class AttentionFinder:
    """Through attention, a patch works on parts of the frame that a window leaves out."""

    found = False

    def handlers(self) -> Handlers:
        softmaxes: list[Function] = [functional.softmax, torch.softmax, Tensor.softmax]
        return {functional.scaled_dot_product_attention: self._attend, **dict.fromkeys(softmaxes, self._softmax)}

    def _attend(self, plain: Function, *args: Any, **kwargs: Any) -> Tensor:
        self.found = True
        return plain(*args, **kwargs)

    def _softmax(self, plain: Function, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """A choice among branches or classes is not attention."""
        self.found |= x.ndim > 2 and (args[0] if args else kwargs.get("dim")) in (-1, x.ndim - 1)
        return plain(x, *args, **kwargs)
