"""Convolutions in 8-bit integers, and the probe that decides on them."""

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
from patchgen.models.frozen import integers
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


@pytest.mark.usefixtures("two_lanes")
def test_training_in_integers_is_replayed_and_resumes_exactly(scenes):
    model, photos = small_model(), patchgen.Photos.open(scenes)
    options = {"situation": Situation(), "mask": load_shape("circle"), "budget": Budget(steps=50)}
    whole, resumed = (Training([model], [choose_goal(model, Wish(1))], photos, **options) for _ in range(2))
    checkpoints = [whole.checkpoint() for _ in whole]
    resumed.restore(checkpoints[21])
    list(resumed)
    assert {"8-bit convolutions", "replayed steps"} <= set(whole.outcome().shortcuts)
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
