"""A quicker way to the same scores, at the same precision, for scoring frame after frame."""

import copy

import torch
from torch import Tensor

from patchgen.models.classifier import Classifier
from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.models.frozen.rewriting import FAILURES, Function, Rewriting

TOLERANCE = 1e-4
"""Largest difference in any logit, relative to the largest logit: float32 rounding and no more."""


def quick_form(model: Classifier, frames: Tensor) -> Function:
    """A copy with frozen convolutions if that gives the model's logits on `frames` and on noise, or else `model`."""
    frames = torch.cat([frames, torch.rand(frames.shape, generator=torch.Generator().manual_seed(0))])

    def quick(frames: Tensor) -> Tensor:
        inputs = model.to_input(frames.contiguous(memory_format=torch.channels_last))
        with Rewriting(handlers):
            output = net(inputs)
        return model.to_logits(output).cpu()

    with torch.no_grad():
        expected = model(frames)
        try:
            net = copy.deepcopy(model.net).eval().requires_grad_(False)
            handlers = FrozenConvolutions(net, model.to_input(frames[:1])).handlers()
            found = torch.cat([quick(frame) for frame in frames.split(1)])
        except FAILURES:
            return model
    return quick if (found - expected).abs().max() <= TOLERANCE * expected.abs().max() else model
