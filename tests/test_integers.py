"""Convolutions and linear layers in 8-bit integers, and the probes that decide on them."""

import copy

import pytest
import torch
from torch import nn
from toys import classifier

import patchgen
from patchgen.attacks.standin import standin
from patchgen.attacks.standin.standin import StandIn
from patchgen.attacks.training import Training
from patchgen.goals.choose import Wish, choose_goal
from patchgen.models.frozen import integers, linear
from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.models.frozen.rewriting import Rewriting
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="oneDNN's integer kernels are for x86"
)


@pytest.fixture(autouse=True)
def always_worth_it(monkeypatch):
    monkeypatch.setattr(standin, "quick_dtype", lambda device: torch.float32)
    monkeypatch.setattr(integers, "CALL_COST", 0)
    monkeypatch.setattr(integers, "INPUT_COST", 0)
    monkeypatch.setattr(linear, "CALL_COST", 0)
    monkeypatch.setattr(linear, "VALUE_COST", 0)
    torch.manual_seed(0)


def in_integers(net, x):
    net = copy.deepcopy(net)
    frozen = FrozenConvolutions(net, x)
    frozen.allow_integers(True)
    with Rewriting(frozen.handlers()):
        found = net(x)
    assert frozen.mostly_in_integers
    return found


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


@pytest.mark.parametrize("shift", [0.0, -0.5, -1.0])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": 1, "padding": 1},
        {"kernel_size": (3, 5), "padding": (0, 2), "dilation": (2, 1), "bias": False},
        {"kernel_size": 3, "stride": (1, 2), "padding": 1},
    ],
)
def test_values_and_gradients_are_near_those_of_floats(options, shift):
    net = nn.Conv2d(16, 24, **options).requires_grad_(False)
    x = (torch.rand(2, 16, 9, 12) + shift).requires_grad_()
    found, expected = in_integers(net, x), net(x)
    pull = 1e-9 * torch.randn_like(expected)
    assert error(found, expected) < 0.02
    assert error(*(torch.autograd.grad(each, x, pull)[0] for each in (found, expected))) < 0.03


def test_the_largest_products_do_not_overflow():
    net, x = nn.Conv2d(64, 16, 3, bias=False).requires_grad_(False), torch.ones(1, 64, 5, 5)
    net.weight.fill_(0.3)
    assert error(in_integers(net, x), net(x)) < 1e-4


def test_rounding_the_weights_does_not_shift_a_channel():
    weight = torch.randn(32, 64, 3, 3)
    levels, scales = integers.rounded_weights(weight)
    assert levels.abs().max() <= integers.WEIGHT_LEVELS
    assert (levels.sum((1, 2, 3)) - weight.sum((1, 2, 3)) / scales).abs().max() < 0.51


def test_zero_gives_the_bias_and_a_nan_is_not_hidden():
    net, x = nn.Conv2d(16, 16, 3).requires_grad_(False), torch.zeros(1, 16, 5, 5)
    assert torch.allclose(in_integers(net, x), net(x))
    x[0, 0, 0, 0] = torch.nan
    assert in_integers(net, x).isnan().any()


def small_model(imbalance=1.0):
    """The imbalance between channels changes nothing in floats."""
    layers = [nn.Conv2d(3, 32, 3, 2), nn.Conv2d(32, 32, 3), nn.Conv2d(32, 32, 3)]
    with torch.no_grad():
        layers[0].weight[0] *= imbalance
        layers[0].bias[0] *= imbalance
        layers[1].weight[:, 0] /= imbalance
    body = [part for layer in layers for part in (layer, nn.ReLU())]
    net = nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 4))
    return classifier(net)


@pytest.mark.parametrize(("imbalance", "even", "used"), [(1, True, True), (1000, True, False), (1, False, False)])
def test_integers_are_used_only_where_they_keep_the_gradient(imbalance, even, used):
    found = StandIn(small_model(imbalance), torch.rand(1, 3, 64, 64), window=None, even=even)
    assert ("8-bit convolutions" in found.shortcuts) == used


def rounded_linear(layer, x, rounds_forward=True):
    linears = linear.IntegerLinears()
    if not rounds_forward:
        linears.keep_forward_exact()
    with Rewriting(linears.handlers()):
        return layer(x)


@pytest.mark.parametrize("rounds_forward", [True, False])
def test_a_faint_token_is_rounded_as_finely_as_a_strong_one(rounds_forward):
    layer, sizes = nn.Linear(48, 80, bias=False).requires_grad_(False), torch.logspace(-12, 6, 5)[:, None]
    x = (torch.randn(3, 48, 5).mT * sizes).requires_grad_()
    found, expected = rounded_linear(layer, x, rounds_forward), layer(x)
    pull = torch.randn_like(expected) * sizes
    assert error(found / sizes, expected / sizes) < (0.02 if rounds_forward else 1e-6)
    assert 1e-4 < error(*(torch.autograd.grad(each, x, pull)[0] / sizes for each in (found, expected))) < 0.02


def test_a_linear_layer_keeps_its_extremes():
    layer = nn.Linear(512, 16).requires_grad_(False)
    layer.weight.fill_(0.3)
    x = torch.tensor([[1.0], [-1.0], [0.0], [torch.nan]]).expand(-1, 512)
    assert torch.allclose(rounded_linear(layer, x), layer(x), rtol=1e-4, equal_nan=True)


class Tokens(nn.Module):
    """One channel can be made to tower over the rest on its way into a layer, or on its way back."""

    def __init__(self, forward=0.0, backward=1.0):
        super().__init__()
        self.embed, self.head = nn.Conv2d(3, 32, 4, 4), nn.Linear(64, 4, bias=False)
        self.first, self.second = nn.Linear(32, 64), nn.Linear(64, 64)
        with torch.no_grad():
            self.embed.bias[0], self.first.weight[:, 0] = forward, 0
            self.first.weight[0] /= backward
            self.first.bias[0] /= backward
            self.second.weight[:, 0] *= backward

    def forward(self, x):
        return self.head(self.second(self.first(self.embed(x).permute(0, 2, 3, 1)).relu()).relu().mean((1, 2)))


@pytest.mark.parametrize(
    ("towering", "used", "exact"), [({}, True, False), ({"forward": 1e4}, True, True), ({"backward": 1e4}, False, True)]
)
def test_linear_layers_are_rounded_only_in_the_directions_that_survive_it(towering, used, exact):
    model, frames = classifier(Tokens(**towering)), torch.rand(1, 3, 64, 64)
    found = StandIn(model, frames, window=None)
    assert ("8-bit linear layers" in found.shortcuts) == used
    assert (error(found(frames), model.scores(frames)) < 1e-5) == exact


def test_a_convolutional_network_keeps_its_head_in_floats():
    assert "8-bit linear layers" not in StandIn(small_model(), torch.rand(1, 3, 64, 64), window=None).shortcuts


@pytest.mark.usefixtures("two_lanes")
@pytest.mark.parametrize("kind", ["convolutions", "linear layers"])
def test_training_in_integers_is_replayed_and_resumes_exactly(scenes, kind):
    model, photos = small_model() if kind == "convolutions" else classifier(Tokens()), patchgen.Photos.open(scenes)
    options = {"situation": Situation(), "mask": load_shape("circle"), "budget": Budget(steps=50)}
    whole, resumed = (Training([model], [choose_goal(model, Wish(1))], photos, **options) for _ in range(2))
    checkpoints = [whole.checkpoint() for _ in whole]
    resumed.restore(checkpoints[21])
    list(resumed)
    assert {f"8-bit {kind}", "replayed steps"} <= set(whole.outcome().shortcuts)
    assert resumed.patch().image.tobytes() == whole.patch().image.tobytes()


def test_a_change_of_window_frees_every_packed_shape_but_the_one_that_scores_scenes():
    net = nn.Conv2d(3, 4, 3).requires_grad_(False)
    scene, probe, window = torch.rand(1, 3, 12, 12), torch.rand(1, 3, 10, 10), torch.rand(1, 3, 8, 8).requires_grad_()
    frozen = FrozenConvolutions(net, scene)
    with Rewriting(frozen.handlers()):
        outputs = [net(each) for each in (scene, scene, probe, window, window)]
    outputs[-1].sum().backward()
    frozen.forget_shapes()
    assert [shape for _, shape in frozen._packed] == [scene.shape]
