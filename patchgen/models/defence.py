"""What a model needs to know of a defence. The defences themselves are in `patchgen.defences`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import softplus

CAUTION = 3.0
"""The weight on keeping a detecting defence quiet."""
Scorer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Alarm:
    probability: float
    """That the frame holds an attack, if attacks were as common as clean frames."""
    raised: bool
    reasons: tuple[str, ...]


class Defence:
    """It has two faces: what it really does, and a differentiable likeness for an attacker who knows it."""

    name: str
    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of model that it suits, if not all."""
    local: ClassVar[bool] = True
    """Whether it does to a part of a frame what it would do to that part within the whole."""
    random: ClassVar[bool] = False
    """Whether `prepare` differs from call to call, so that an attack should average over several."""

    def prepare(self, frames: Tensor) -> Tensor:
        """The frames that go on to the model, with a useful gradient even through hard steps."""
        return frames

    def answer(self, model: Scorer, frames: Tensor) -> Tensor:
        """The defended model's real answers."""
        return model(self.prepare(frames))

    def suspicion(self, model: Scorer, frames: Tensor) -> Tensor | None:
        """For a defence that detects: (n,), differentiable, above zero where it raises the alarm."""
        return None

    def alarms(self, model: Scorer, frames: Tensor) -> list[Alarm]:
        return []


def through(defences: Sequence[Defence], frames: Tensor) -> Tensor:
    for defence in defences:
        frames = defence.prepare(frames)
    return frames


def wary(
    defences: Sequence[Defence], model: Scorer, frames: Tensor, loss: Tensor, margin: Tensor
) -> tuple[Tensor, Tensor]:
    """An attack's loss and margin, once it must also keep the first detecting defence quiet."""
    for defence in defences:
        if (suspicion := defence.suspicion(model, frames)) is not None:
            return loss + CAUTION * softplus(suspicion + 1), margin.minimum(-suspicion.detach())
    return loss, margin
