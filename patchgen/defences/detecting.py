"""Detecting an attack: several signals, joined by logistic regression into a probability."""

from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor
from torch.nn.functional import avg_pool2d, cosine_similarity

from patchgen.defences.squeezing import blurred
from patchgen.errors import InputError
from patchgen.files import read_text
from patchgen.models.defence import Alarm, Defence, Scorer

SIGNALS = (
    "a patch of dense detail",
    "a patch of dense colour",
    "fine noise all over",
    "the answer changes when blurred",
    "unusually strong scores",
)
REASON_ODDS = 0.7
"""A signal is given as a reason when it doubles the odds."""
PerSignal = Annotated[list[float], Field(min_length=len(SIGNALS), max_length=len(SIGNALS))]


class AlarmFile(BaseModel):
    """What `harden` fits."""

    model_config = ConfigDict(allow_inf_nan=False)
    format: Literal[1] = 1
    usual: PerSignal
    """Each signal's mean on harmless frames."""
    weights: PerSignal
    bias: float
    threshold: float
    """The log-odds above which the alarm is raised."""


class Detecting(Defence):
    kinds = ("classifier",)
    name, local = "detect", False

    def __init__(self, fitted: AlarmFile) -> None:
        self.fitted = fitted

    @classmethod
    def load(cls, path: Path) -> Detecting:
        try:
            return cls(AlarmFile.model_validate_json(read_text(path, max_bytes=100_000)))
        except ValidationError as error:
            raise InputError(f"{path} is not an alarm.json from `patchgen harden`. Fit one again.") from error

    def suspicion(self, model: Scorer, frames: Tensor) -> Tensor:
        return self._evidence(model, frames).sum(1) + self.fitted.bias - self.fitted.threshold

    @torch.no_grad()
    def alarms(self, model: Scorer, frames: Tensor) -> list[Alarm]:
        evidence = self._evidence(model, frames).cpu()
        return [
            Alarm(
                float(odds.sigmoid()),
                bool(odds > self.fitted.threshold),
                tuple(SIGNALS[index] for index in row.argsort(descending=True) if row[index] > REASON_ODDS),
            )
            for row, odds in zip(evidence, evidence.sum(1) + self.fitted.bias, strict=True)
        ]

    def _evidence(self, model: Scorer, frames: Tensor) -> Tensor:
        return (signals(model, frames) - frames.new_tensor(self.fitted.usual)) * frames.new_tensor(self.fitted.weights)


def signals(model: Scorer, frames: Tensor) -> Tensor:
    """(n, signals), differentiable, on a logarithmic scale."""
    soft, side = blurred(frames, 1.5), max(2, min(frames.shape[2:]) // 6)
    detail = frames - soft
    light = detail.mean(1, keepdim=True)
    energies = torch.cat([light.abs(), (detail - light).abs().mean(1, keepdim=True)], 1)
    areas = avg_pool2d(energies, side, max(1, side // 3)).flatten(2)
    plain, softened = (each - each.mean(1, keepdim=True) for each in model(torch.cat([frames, soft])).chunk(2))
    columns = (
        *areas.amax(2).unbind(1),
        areas.sum(1).amin(1),
        1 - cosine_similarity(plain, softened).clamp(max=1),
        plain.amax(1),
    )
    return (torch.stack([column.to(frames.device) for column in columns], 1) + 1e-3).log()
