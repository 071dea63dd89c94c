"""Fitting the detecting defence."""

import torch
from torch import Tensor

from patchgen.defences.detecting import AlarmFile

FALSE_ALARMS = 0.05
RIDGE = 1.0


def fit_alarm(harmless: Tensor, attacked: Tensor) -> AlarmFile:
    """Logistic regression on signals (n, signals), as if both kinds of frame were equally common.

    The alarm needs an attack to be likelier than not, and spares all but `FALSE_ALARMS` of the harmless frames.
    """
    usual, rows = harmless.double().mean(0), torch.cat([harmless, attacked]).double()
    scale = rows.std(0) + 1e-6
    inputs = torch.cat([(rows - usual) / scale, torch.ones(len(rows), 1)], 1)
    is_attack = (torch.arange(len(rows)) >= len(harmless)).double()
    share = len(rows) / 2 / torch.where(is_attack > 0, len(attacked), len(harmless))
    weights, ridge = inputs.new_zeros(inputs.shape[1]), RIDGE * torch.eye(inputs.shape[1]).double()
    for _ in range(30):
        chance = (inputs @ weights).sigmoid()
        curvature = inputs.T * (share * chance * (1 - chance)) @ inputs + ridge
        weights -= torch.linalg.solve(curvature, inputs.T @ (share * (chance - is_attack)) + ridge @ weights)
    threshold = max(0.0, float((inputs[: len(harmless)] @ weights).quantile(1 - FALSE_ALARMS)))
    return AlarmFile(
        usual=usual.tolist(), weights=(weights[:-1] / scale).tolist(), bias=weights[-1].item(), threshold=threshold
    )
