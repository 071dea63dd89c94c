"""Small models whose best patch is known: each scores how much of the frame is red, green or blue."""

import torch
from torch import nn
from torch.nn import functional

import patchgen

LABELS = ["grey", "red", "green", "blue"]
SIDE = 64


class Colours(nn.Module):
    def __init__(self, scale=1.0):
        super().__init__()
        self.opponents = nn.Conv2d(3, 3, 4, stride=4)
        self.norm = nn.BatchNorm2d(3)
        self.head = nn.Linear(3, 4)
        with torch.no_grad():
            self.opponents.weight[:] = (torch.eye(3) * 1.5 - 0.5)[..., None, None] / 16 / scale
            self.opponents.bias[:] = -0.05
            self.head.weight[:] = torch.cat([torch.zeros(1, 3), 400 * torch.eye(3)])
            self.head.bias[:] = torch.tensor([8.0, 0, 0, 0])

    def features(self, x):
        return functional.relu(self.norm(self.opponents(x)))

    def forward(self, x):
        return self.head(self.features(x).mean((2, 3)))


def classifier(net, **options):
    return patchgen.Classifier(net, **{"labels": LABELS, "input_size": SIDE} | options)


def colours():
    return classifier(Colours())


class Stubborn(Colours):
    """A small patch cannot outvote its prior."""

    def forward(self, x):
        return super().forward(x) + torch.tensor([70.0, 0, 0, 0])


def stubborn():
    return classifier(Stubborn())


class Masked(Colours):
    """As easy to fool as `Colours`, but its gradient points the wrong way."""

    def forward(self, x):
        return super().forward(2 * x.detach() - x)


def masked():
    return classifier(Masked())


def hostile_labels():
    return classifier(Colours(), labels=["=1+1", "<script>alert(1)</script>", "green", "blue"])
