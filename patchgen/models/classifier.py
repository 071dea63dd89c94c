"""A model that gives one logit for each class."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn

from patchgen.models.labels import short_name
from patchgen.models.model import Model, Sighted


class Classifier(Model):
    """The network may return logits, probabilities or a single one of either. `outputs` says which, if need be."""

    kind = "classifier"

    def __init__(
        self, net: nn.Module, *, outputs: Literal["logits", "probabilities"] | None = None, **options: Any
    ) -> None:
        self._outputs = outputs
        super().__init__(net, **options)

    def to_scores(self, output: Any) -> Tensor:
        scores, is_probability = _rows(output), self._outputs == "probabilities"
        if scores.shape[1] == 1:
            scores = torch.cat([1 - scores if is_probability else torch.zeros_like(scores), scores], 1)
        if not is_probability:
            return scores
        logs = scores.clamp_min(1e-37).log()
        return logs - logs.mean(1, keepdim=True)  # Uncentred, the winner's would stall at zero.

    def comparable(self, scores: Tensor) -> Tensor:
        return scores - scores.mean(1, keepdim=True)

    def sighted(self, answer: Tensor) -> list[Sighted]:
        probabilities, classes = answer.softmax(0).topk(min(5, len(answer)))
        pairs = zip(classes.tolist(), probabilities.tolist(), strict=True)
        return [Sighted(short_name(self.labels[index]), probability) for index, probability in pairs]

    def _learn(self, output: Any) -> int:
        scores = _rows(output)
        sums_to_one = scores.shape[1] > 1 and bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-2).all())
        self._outputs = self._outputs or ("probabilities" if sums_to_one or _ends_in_sigmoid(scores) else "logits")
        return max(2, scores.shape[1])


def _rows(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output["logits"]
    elif isinstance(output, tuple | list):
        output = output[0]
    if not isinstance(output, Tensor) or output.squeeze().ndim > 2:
        raise ValueError("its output is not one row of scores for each frame")
    return output.reshape(len(output), -1).float()


def _ends_in_sigmoid(scores: Tensor) -> bool:
    """Values alone cannot tell a lone probability from a small logit, but the autograd graph can."""
    step, passive = scores.grad_fn, ("View", "Reshape", "Squeeze", "Unsqueeze", "ToCopy", "Select", "Cat", "Slice")
    while step is not None and step.name().startswith(passive):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")
