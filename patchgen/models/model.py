"""What every kind of model shares: a user's network, its preprocessing and its defences."""

import copy
import functools
import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor, nn

from patchgen.errors import InputError
from patchgen.models.defence import Alarm, Defence, Scorer
from patchgen.models.framing import Framing, Resize
from patchgen.models.frozen.rewriting import FAILURES

BATCH_VALUES = {"cpu": 625_000, "mps": 5_000_000, "cuda": 10_000_000}
FLOAT_TOLERANCE = 1e-4
"""Largest difference in any score, relative to the largest score, that is float32 rounding and no more."""
_ONE_AT_A_TIME = threading.RLock()
"""A user's network may keep state during a pass, so two threads never run it at once."""


@dataclass(frozen=True)
class Sighted:
    """Something that a model says it sees."""

    label: str
    score: float
    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, in the model's pixels."""


class Model:
    """RGB in [0, 1] in. The network itself is never changed.

    `mean` and `std` are on the scale of 0 to 1, so a network that takes 0 to 255 has `std=1 / 255`. `input_size`
    is one side, or (height, width). A kind of model says how to read its network's output, in `to_scores`.
    """

    kind: ClassVar[str]
    pools: ClassVar[bool] = True
    """Whether its scores say nothing of where things are, so that training may show it part of a frame."""
    decides: ClassVar[bool] = True
    """Whether `decide` gives exactly its real answers."""

    def __init__(
        self,
        net: nn.Module,
        *,
        labels: Sequence[str] | None = None,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        input_size: int | Sequence[int] = 224,
        crop: float = 1.0,
        resize: Resize = "crop",
        interpolation: Literal["bilinear", "bicubic"] = "bilinear",
        channels: Literal["rgb", "bgr", "grey"] = "rgb",
        name: str | None = None,
    ) -> None:
        height, width = (input_size, input_size) if isinstance(input_size, int) else input_size
        self.net = net
        self.name = name or type(net).__name__
        self.framing = Framing(height, width, crop, resize, interpolation)
        self.channels = channels
        self.defences: tuple[Defence, ...] = ()
        self._mean, self._std = (
            torch.tensor(values, device=self._example().device).float().view(1, -1, 1, 1) for values in (mean, std)
        )
        classes = self._probe()
        self.labels = tuple(map(str, range(classes) if labels is None else labels))
        if len(self.labels) != classes:
            raise InputError(
                f"{self.name} scores {classes} classes but has {len(self.labels)} labels, starting with "
                f"{''.join(self.labels[:1])!r:.60}. Give one each, with no title row."
            )

    def __new__(cls, *_: Any, **options: Any) -> Self:
        model = super().__new__(cls)
        model.options = options
        return model

    options: dict[str, Any]
    """The keywords that it was made with."""

    @property
    def device(self) -> torch.device:
        return self._mean.device

    @property
    def batch_size(self) -> int:
        """Frames in one pass. On a CPU more would only fall out of the cache."""
        values = BATCH_VALUES.get(self.device.type, BATCH_VALUES["cpu"])
        return max(1, values // (3 * self.framing.height * self.framing.width))

    def noise(self, count: int) -> Tensor:
        """Frames to probe it with, on the CPU. They are the same every time."""
        return torch.rand(count, 3, self.framing.height, self.framing.width, generator=torch.Generator().manual_seed(0))

    def batches(self, frames: Tensor) -> Iterator[Tensor]:
        """A pass's worth at a time, from 0 to 1."""
        return (some / 255 if some.dtype == torch.uint8 else some for some in frames.split(self.batch_size))

    def __call__(self, frames: Tensor) -> Tensor:
        """The model's real answers, through its defences, for any number of frames from 0 to 1 or in 8 bits."""
        answer: Scorer = self._answer
        for defence in reversed(self.defences):
            answer = functools.partial(defence.answer, answer)
        return torch.cat([answer(some).to(frames.device) for some in self.batches(frames)])

    def scores(self, frames: Tensor) -> Tensor:
        """What an attack follows the gradient of: the scores before any threshold, with no defence."""
        return self.to_scores(self.forward_raw(self.to_input(frames))).to(frames.device)

    def forward_raw(self, inputs: Tensor) -> Any:
        """The network's own output, in evaluation mode, for what `to_input` gives."""
        with _ONE_AT_A_TIME, _evaluating(self.net):
            return self.net(inputs.to(self._example().dtype))

    def to_input(self, frames: Tensor) -> Tensor:
        """What the network takes. This is the only place where frames are normalised. They may be grey already."""
        frames = frames.to(self.device)
        if self.channels != "grey":
            frames = (frames.flip(1) if self.channels == "bgr" else frames).expand(-1, 3, -1, -1)
        elif frames.shape[1] == 3:
            frames = rgb_to_grayscale(frames)
        return (frames - self._mean) / self._std

    def to_scores(self, output: Any) -> Tensor:
        """One tensor, with a row for each frame, from whatever the network returns."""
        raise NotImplementedError

    def decide(self, scores: Tensor) -> Tensor:
        """From scores to answers."""
        return scores

    def comparable(self, scores: Tensor) -> Tensor:
        """Scores as rows that are near each other exactly when two passes agree."""
        return scores

    def sighted(self, answer: Tensor) -> list[Sighted]:
        """One frame's answer, for people to read."""
        return []

    def operating(self, threshold: float | None) -> str:
        """A sentence on the score at which it acts, if it has one."""
        return ""

    def alarms(self, frames: Tensor) -> Sequence[Alarm | None]:
        """For each frame, what its first detecting defence makes of it."""
        for defence in self.defences:
            if found := [alarm for some in self.batches(frames) for alarm in defence.alarms(self.scores, some)]:
                return found
        return [None] * len(frames)

    def defended(self, *defences: Defence) -> Self:
        """This model behind these defences too. Frames meet them in the order given."""
        model = copy.copy(self)
        for defence in defences:
            if defence.kinds and self.kind not in defence.kinds:
                raise InputError(f"The defence {defence.name} does not suit a {self.kind}. Choose another.")
            model.defences, model.name = (*model.defences, defence), f"{model.name} + {defence.name}"
        return model

    def changed(self, net: nn.Module | None = None, **options: Any) -> Self:
        """A model like this one, with another network or other keywords."""
        return type(self)(self.net if net is None else net, **self.options | options).defended(*self.defences)

    def on(self, device: torch.device) -> Self:
        """This model if it is on `device` already, or else a copy there."""
        if torch.empty(0, device=device).device == self.device:
            return self
        moved = copy.copy(self)
        try:
            moved.net = copy.deepcopy(self.net).to(device)
            moved._mean, moved._std = self._mean.to(device), self._std.to(device)
            with torch.no_grad():
                moved.scores(torch.zeros(1, 3, self.framing.height, self.framing.width, device=device))
        except FAILURES as error:
            raise InputError(
                f"{self.name} does not run on {device} ({str(error).strip()[:200]}). Its forward pass should make "
                f"tensors on its input's device. Change that, or give --device {self.device}."
            ) from error
        return moved

    def _answer(self, frames: Tensor) -> Tensor:
        if self.device.type == "cpu" and self._takes_channels_last:
            frames = frames.contiguous(memory_format=torch.channels_last)
        return self.decide(self.scores(frames))

    @functools.cached_property
    def _takes_channels_last(self) -> bool:
        """A CPU convolves quicker when each pixel's channels lie together, but a network may count on their order."""
        frames = self.noise(2)
        try:
            with torch.no_grad():
                return same_scores(self.scores(frames.to(memory_format=torch.channels_last)), self.scores(frames))
        except FAILURES:
            return False

    def _learn(self, output: Any) -> int:
        """Learn what the network's outputs are from one of them, and give the number of classes."""
        self.to_scores(output)
        return 0

    def _example(self) -> Tensor:
        tensors = itertools.chain(self.net.parameters(), self.net.buffers())
        return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))

    def _probe(self) -> int:
        size = (self.framing.height, self.framing.width)
        try:
            with torch.enable_grad():
                return self._learn(self.forward_raw(self.to_input(self.noise(2).requires_grad_())))
        except (RuntimeError, AssertionError, ValueError, TypeError, KeyError, IndexError) as error:
            raise InputError(
                f"{self.name} does not work as a {self.kind} on {self.channels} frames {size[0]} high and {size[1]} "
                f"wide ({str(error).strip()[:300]}). Set its input_size, channels and kind."
            ) from error


def same_scores(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).abs().max() <= FLOAT_TOLERANCE * expected.abs().max())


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
