"""Two small networks for MNIST. They come untrained: `perturb` and `harden` train them."""

import torch
from torch import nn

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier
from patchgen.models.sources.parts import Options, Parts
from patchgen.models.sources.weights import Weights


def dense() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def load(name: str, weights: Weights | None, _options: Options) -> Parts:
    if name not in (nets := {"dense": dense, "cnn": cnn}):
        raise InputError(f"There is no lab:{name}. Give lab:dense or lab:cnn.")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        net = nets[name]()
    return Parts(weights.put_in(net) if weights else net, Classifier, {"input_size": 28, "channels": "grey"})
