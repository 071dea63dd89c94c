"""A user's own weights, read without running any code."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from patchgen.errors import InputError
from patchgen.files import StrPath, write_atomically

_NESTS = ("state_dict", "model_state_dict", "model", "net")


@dataclass(frozen=True)
class Weights:
    name: str
    tensors: dict[str, Tensor]

    @classmethod
    def read(cls, path: Path) -> Weights:
        """Safetensors, or a state dict from `torch.save`, alone or within a training checkpoint."""
        if not path.is_file():
            raise InputError(f"The weights {path} do not exist. Check the path.")
        try:
            is_safe = path.suffix.lower() == ".safetensors"
            saved: Any = safetensors.torch.load_file(path) if is_safe else torch.load(path, "cpu", weights_only=True)
        except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise InputError(
                f"{path} is damaged, or holds objects that only running its code could load. Save just the weights: "
                "safetensors.torch.save_file(net.state_dict(), FILE)."
            ) from error
        saved = saved if isinstance(saved, Mapping) else {}
        saved = next((saved[key] for key in _NESTS if isinstance(saved.get(key), Mapping)), saved)
        return cls(path.name, {str(key): value for key, value in saved.items() if isinstance(value, Tensor)})

    def fitted(self, build: Callable[[int], nn.Module]) -> nn.Module:
        """The network that `build` makes for the number of classes that these weights have."""
        with torch.device("meta"):
            three, four = (build(classes).state_dict() for classes in (3, 4))
        tensors = self._named_as(three)
        heads = [key for key in three if three[key].shape != four[key].shape and key in tensors]
        classes = len(tensors[heads[-1]]) * 3 // len(three[heads[-1]]) if heads else 0
        with torch.random.fork_rng(devices=[]):
            return self.put_in(build(classes))

    def put_in(self, net: nn.Module) -> nn.Module:
        wanted = net.state_dict()
        tensors = self._named_as(wanted)
        wrong = [key for key in wanted if key not in tensors or tensors[key].shape != wanted[key].shape]
        wrong = [key for key in wrong + [key for key in tensors if key not in wanted] if "num_batches" not in key]
        if wrong:
            raise InputError(
                f"{self.name} does not fit this architecture: {len(wrong)} tensors are missing, spare or of another "
                f"shape, such as {wrong[0]}. Name the architecture that was trained, or build it in FILE.py:FUNCTION."
            )
        net.load_state_dict(tensors, strict=False)
        return net

    def _named_as(self, wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Without the prefix that a wrapper, such as `DataParallel` or a Lightning module, put on every name."""
        first = next(iter(wanted), "")
        prefix = min((key.removesuffix(first) for key in self.tensors if key.endswith(first)), key=len, default="")
        return {key.removeprefix(prefix): value for key, value in self.tensors.items() if key.startswith(prefix)}


def save_weights(net: nn.Module, path: StrPath) -> Path:
    tensors = {key: value.to("cpu", copy=True).contiguous() for key, value in net.state_dict().items()}
    return write_atomically(path, safetensors.torch.save(tensors))
