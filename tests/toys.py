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
    """A small patch cannot outvote its prior. It makes that on the CPU, so it runs nowhere else."""

    def forward(self, x):
        return super().forward(x) + torch.tensor([70.0, 0, 0, 0])


def stubborn():
    return classifier(Stubborn())


class Leaky(Colours):
    """It has a gradient even on grey, where it leans to red."""

    def __init__(self):
        super().__init__()
        self.head.bias.data[1] = 1

    def features(self, x):
        return functional.softplus(self.norm(self.opponents(x)), 60)


def leaky():
    return classifier(Leaky())


class Masked(Leaky):
    """As easy to fool as `Leaky`, but its gradient points the wrong way."""

    def forward(self, x):
        return super().forward(2 * x.detach() - x)


def masked():
    return classifier(Masked())


def hostile_labels():
    return classifier(Colours(), labels=["=1+1", "<script>alert(1)</script>", "green", "blue"])


class Rounded(Colours):
    """Its gradient is zero everywhere."""

    def forward(self, x):
        return super().forward((x * 8).round() / 8)


def rounded():
    return classifier(Rounded())


class Blobs(nn.Module):
    """A YOLO-shaped detector with a candidate for each quarter of the frame, scored by how red and how green it is."""

    def forward(self, x):
        red, green, blue = functional.adaptive_avg_pool2d(x, 2).flatten(2).unbind(1)
        scores = torch.stack([40 * (red - blue) - 6, 120 * (green - red) - 4], 1).sigmoid()
        boxes = x.new_tensor([[16.0, 48, 16, 48], [16, 16, 48, 48], [32] * 4, [32] * 4])
        return torch.cat([boxes.expand(len(x), 4, 4), scores], 1)


class Hues(nn.Module):
    """An embedder: the frame's mean departure from grey."""

    def forward(self, x):
        return (x - x.mean(1, keepdim=True)).mean((2, 3))


def hues():
    return patchgen.Embedder(Hues(), input_size=SIDE, false_match_rate=0.2)


def blobs():
    return patchgen.Detector(Blobs(), labels=["brick", "leaf"], input_size=SIDE)
