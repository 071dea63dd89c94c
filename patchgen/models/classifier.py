"""A user's network behind one interface."""

import copy
import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor, nn

from patchgen.errors import InputError
from patchgen.models.framing import Framing

_ONE_AT_A_TIME = threading.RLock()
"""A user's network may keep state during a pass, so two threads never run it at once."""


class Classifier:
    """RGB in [0, 1] in, one logit for each class out. The network itself is never changed.

    `mean` and `std` are on the scale of 0 to 1, so a network that takes 0 to 255 has `std=1 / 255`. `input_size`
    is one side, or (height, width). The network may return logits, probabilities or a single logit.
    """

    def __init__(
        self,
        net: nn.Module,
        *,
        labels: Sequence[str] | None = None,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        input_size: int | Sequence[int] = 224,
        crop: float = 1.0,
        resize: Literal["crop", "squash"] = "crop",
        interpolation: Literal["bilinear", "bicubic"] = "bilinear",
        channels: Literal["rgb", "bgr", "grey"] = "rgb",
        name: str | None = None,
    ) -> None:
        height, width = (input_size, input_size) if isinstance(input_size, int) else input_size
        self.net = net
        self.name = name or type(net).__name__
        self.framing = Framing(height, width, crop, resize, interpolation)
        self.channels = channels
        self._mean, self._std = (torch.tensor(v, device=self.device).float().view(1, -1, 1, 1) for v in (mean, std))
        self._gives_probabilities = False
        classes = self._probe()
        self.labels = tuple(map(str, range(classes) if labels is None else labels))
        if len(self.labels) != classes:
            raise InputError(f"{self.name} scores {classes} classes but has {len(self.labels)} labels. Give one each.")

    @property
    def device(self) -> torch.device:
        return self._example().device

    def __call__(self, frames: Tensor) -> Tensor:
        """Logits (batch, classes) for frames (batch, 3, height, width), on the frames' device."""
        return self.to_logits(self.forward_raw(self.to_input(frames))).to(frames.device)

    def forward_raw(self, inputs: Tensor) -> Any:
        """The network's own output, in evaluation mode, for what `to_input` gives."""
        with _ONE_AT_A_TIME, _evaluating(self.net):
            return self.net(inputs.to(self._example().dtype))

    def to_input(self, frames: Tensor) -> Tensor:
        """What the network takes. This is the only place where frames are normalised."""
        frames = frames.to(self._mean.device)
        if self.channels != "rgb":
            frames = frames.flip(1) if self.channels == "bgr" else rgb_to_grayscale(frames)
        return (frames - self._mean) / self._std

    def to_logits(self, output: Any) -> Tensor:
        """Logits from whatever the network returns."""
        scores = _scores(output)
        if scores.shape[1] == 1:
            scores = torch.cat([1 - scores if self._gives_probabilities else torch.zeros_like(scores), scores], 1)
        if not self._gives_probabilities:
            return scores
        logs = scores.clamp_min(1e-37).log()
        return logs - logs.mean(1, keepdim=True)  # Uncentred, the winner's would stall at zero.

    def on(self, device: torch.device) -> "Classifier":
        """This model if it is on `device` already, or else a copy there."""
        if torch.empty(0, device=device).device == self.device:
            return self
        moved = copy.copy(self)
        moved.net = copy.deepcopy(self.net).to(device)
        moved._mean, moved._std = self._mean.to(device), self._std.to(device)
        return moved

    def _example(self) -> Tensor:
        tensors = itertools.chain(self.net.parameters(), self.net.buffers())
        return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))

    def _probe(self) -> int:
        """Run the network once to learn how many classes it has and what its outputs are."""
        size = (self.framing.height, self.framing.width)
        frames = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0))
        try:
            with torch.enable_grad():
                scores = _scores(self.forward_raw(self.to_input(frames.requires_grad_())))
        except (RuntimeError, AssertionError, ValueError, TypeError, KeyError, IndexError) as error:
            raise InputError(
                f"{self.name} does not give class scores for {self.channels} frames {size[0]} high and {size[1]} wide "
                f"({error}). Set input_size and channels in patchgen.Classifier(...)."
            ) from error
        if scores.shape[1] == 1:
            self._gives_probabilities = _ends_in_sigmoid(scores)
        else:
            sums_to_one = bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-2).all())
            self._gives_probabilities = sums_to_one or _ends_in_sigmoid(scores)
        return max(2, scores.shape[1])


def _scores(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output["logits"]
    elif isinstance(output, tuple | list):
        output = output[0]
    if not isinstance(output, Tensor) or output.squeeze().ndim > 2:
        raise ValueError("its output is not one row of scores for each frame")
    return output.reshape(len(output), -1).float()


def _ends_in_sigmoid(scores: Tensor) -> bool:
    """Values alone cannot tell a lone probability from a small logit, but the autograd graph can."""
    step = scores.grad_fn
    while step is not None and step.name().startswith(("View", "Reshape", "Squeeze", "Unsqueeze", "ToCopy", "Select")):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")


@contextmanager
def _evaluating(net: nn.Module) -> Iterator[None]:
    training = [module for module in net.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
