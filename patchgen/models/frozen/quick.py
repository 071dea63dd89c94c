"""A quicker way to the same scores, at the same precision, for scoring frame after frame."""

import torch
from torch import Tensor

from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.models.frozen.folding import frozen_copy
from patchgen.models.frozen.rewriting import FAILURES, Function, Rewriting
from patchgen.models.model import Model, same_scores


def quick_form(model: Model, frames: Tensor) -> Function:
    """A copy with frozen convolutions if that gives the model's answers on `frames` and on noise, or else `model`."""
    if model.defences or not model.decides:
        return model
    frames = torch.cat([frames, model.noise(len(frames))])

    def quick(frames: Tensor) -> Tensor:
        inputs = model.to_input(frames.contiguous(memory_format=torch.channels_last))
        with Rewriting(handlers):
            output = net(inputs)
        return model.to_scores(output).cpu()

    with torch.no_grad():
        expected = model.scores(frames)
        try:
            net = frozen_copy(model.net)
            handlers = FrozenConvolutions(net, model.to_input(frames[:1])).handlers()
            found = torch.cat([quick(frame) for frame in frames.split(1)])
        except FAILURES:
            return model
    return (lambda frames: model.decide(quick(frames))) if same_scores(found, expected) else model
