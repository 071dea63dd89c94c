import copy
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from kornia.color import rgb_to_linear_rgb
from PIL import Image, ImageDraw
from torch import nn
from torch.nn import functional
from toys import Colours, classifier, colours

import patchgen
from patchgen.attacks import adam, race
from patchgen.attacks.canvas import Canvas
from patchgen.attacks.opponent import STEPS_PER_DRAW, Opponent, _dealt
from patchgen.attacks.standin.smoothing import Smoothing, Softness
from patchgen.attacks.standin.standin import StandIn
from patchgen.attacks.team import RankLostError, Team
from patchgen.attacks.training import Training
from patchgen.errors import GradientError
from patchgen.goals.choose import Wish, choose_goal
from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.models.frozen.rewriting import Rewriting
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation
from patchgen.world.render import World


def training(scenes, model=None, **budget):
    model = model or colours()
    goals, photos = [choose_goal(model, Wish(1))], patchgen.Photos.open(scenes)
    return Training([model], goals, photos, situation=Situation(), mask=load_shape("circle"), budget=Budget(**budget))


def success(model, scenes, steps=80, **options):
    fit, held_out = patchgen.Photos.open(scenes).split()
    trials = patchgen.evaluate(patchgen.train(model, fit, steps=steps, **options), model, held_out, views=40)
    return trials.rate().success


def test_the_known_best_patch_is_found(scenes):
    patch = patchgen.train(colours(), patchgen.Photos.open(scenes), target="green", conditions="digital", steps=150)
    pixels = np.asarray(patch.image)
    assert np.abs(pixels[pixels[..., 3] == 255, :3].mean(0) - (0, 255, 0)).max() < 12


def test_two_steps_equal_a_hand_calculation():
    ours, theirs = adam.Adam.at(torch.ones(3)), torch.ones(3, requires_grad=True)
    reference = torch.optim.AdamW([theirs], lr=0.1, betas=(0.4, adam.SQUARE_MOMENTUM), eps=1e-18, weight_decay=0.5)
    for gradient in torch.tensor([[1.0, -2, 3], [-4, 5, 0.5]]):
        ours.step(gradient, 0.1, 0.4, 0.5)
        theirs.grad = gradient
        reference.step()
    assert torch.allclose(ours.values, theirs)


@pytest.mark.parametrize("pause", [5, 21, 40, 101])
@pytest.mark.usefixtures("two_lanes")
def test_a_resumed_run_equals_an_unbroken_one(scenes, pause, monkeypatch):
    monkeypatch.setattr(race, "HEAT_STEPS", 16)
    whole, first, second = (training(scenes, steps=160) for _ in range(3))
    list(whole)
    next(progress for progress in first if progress.step == pause)
    second.restore(first.checkpoint())
    assert [progress.step for progress in second] == list(range(pause + 1, 161))
    assert second.patch().png() == whole.patch().png()


def test_a_rank_lost_just_after_a_step_leaves_that_step_counted(scenes, monkeypatch):
    def lost(*_):
        raise RankLostError("lost")

    monkeypatch.setattr(Team, "most", lost)
    run = training(scenes, steps=5)
    with pytest.raises(RankLostError):
        list(run)
    assert run.outcome().views == 8 * run.outcome().steps == 8


@pytest.mark.usefixtures("two_lanes")
def test_seeds_differ_and_leave_global_chance_alone():
    model = colours()
    state = torch.get_rng_state()
    first, again, other = (patchgen.train(model, target="red", steps=6, seed=s, device="cpu").digest for s in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_with_no_budget_training_stops_when_it_levels_off(scenes, monkeypatch):
    monkeypatch.setattr(race, "HEAT_STEPS", 16)
    run = training(scenes)
    assert len(list(run)) < 2000
    assert run.outcome().ending == "levelled off"


class Flattening(Colours):
    def forward(self, x):
        return self.head(self.features(x).reshape(len(x), 3, 256) @ torch.full((256,), 1 / 256, dtype=x.dtype))


class InPlace(Colours):
    def forward(self, x):
        features = self.norm(self.opponents(x))
        functional.relu(features, inplace=True)
        return self.head(features.view(len(x), 3, -1).mean(2))


class SharedOutput(Colours):
    def forward(self, x):
        raw = self.opponents(x)
        return self.head(torch.relu(self.norm(raw) + raw).mean((2, 3)) / 2)


class Noisy(Colours):
    def forward(self, x):
        return super().forward(x) + 2 * torch.randn(len(x), 4)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(lambda: classifier(Colours(255), std=1 / 255), id="0 to 255"),
        pytest.param(lambda: classifier(Colours(4), mean=0.5, std=0.25), id="normalised"),
        pytest.param(lambda: classifier(nn.Sequential(Colours(), nn.Softmax(1))), id="probabilities"),
        pytest.param(lambda: classifier(Colours(), input_size=(60, 84)), id="non-square"),
        pytest.param(lambda: classifier(Colours(), resize="squash"), id="squashed"),
        pytest.param(lambda: classifier(Colours().double()), id="float64"),
        *(
            pytest.param(lambda kind=kind: classifier(kind()), id=kind.__name__)
            for kind in (Flattening, InPlace, SharedOutput, Noisy)
        ),
    ],
)
@pytest.mark.usefixtures("two_lanes")
def test_odd_models_train_alike_on_the_defaults(model, scenes):
    assert success(model(), scenes, target="red") > 0.85


def test_a_greyscale_model_trains(scenes):
    brightness = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2))
    brightness[2].load_state_dict({"weight": torch.tensor([[-9.0], [9]]), "bias": torch.zeros(2)})
    model = classifier(brightness, labels=["dark", "light"], channels="grey", mean=0.5)
    assert np.median(patchgen.train(model, target="light", steps=60).image.convert("L")) > 230


@pytest.mark.usefixtures("two_lanes")
def test_untargeted_and_several_models(scenes):
    assert success(colours(), scenes, untargeted=True) > 0.85
    assert success([colours(), classifier(Colours(), input_size=48, name="smaller")], scenes, target="red") > 0.85


def test_a_mask_is_kept_with_its_hole(tmp_path):
    drawing = Image.new("L", (300, 200), "white")
    ImageDraw.Draw(drawing).rectangle((50, 50, 249, 149), fill="white", outline="black", width=30)
    drawing.save(tmp_path / "frame.png")
    patch = patchgen.train(colours(), target="red", shape=tmp_path / "frame.png", steps=2)
    alpha = np.asarray(patch.image)[..., 3]
    assert patch.aspect == pytest.approx(0.5, abs=0.01)
    assert (alpha[0, 0], alpha[len(alpha) // 2, alpha.shape[1] // 2]) == (255, 0)


class Broken(Colours):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def forward(self, x):
        return super().forward(self.fault(x))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(torch.round, "zero"), (torch.detach, "No gradient"), (lambda x: x + (0 * x).sqrt(), "not finite")],
)
def test_a_useless_gradient_stops_the_run_with_its_cause(fault, cause):
    with pytest.raises(GradientError, match=cause):
        patchgen.train(classifier(Broken(fault).requires_grad_(False)), target="red", steps=20)


def test_a_gradient_that_fails_later_stops_the_run(scenes, monkeypatch):
    run, pull = training(scenes, steps=50), Opponent.pull
    monkeypatch.setattr(Opponent, "pull", lambda *args: [value * float("nan") for value in pull(*args)])
    with pytest.raises(GradientError, match="finite"):
        list(run)


def test_a_slow_start_skips_none_of_the_schedule(scenes, monkeypatch):
    ticks = itertools.chain([0], itertools.count(6))
    monkeypatch.setattr("patchgen.attacks.training.time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    assert [progress.fraction for progress in training(scenes, seconds=10)] == [0, 0.25, 0.5, 0.75, 1]


def test_a_budget_that_ends_during_the_start_gets_one_step(scenes):
    assert [progress.fraction for progress in training(scenes, seconds=0.001)] == [1]


@pytest.mark.usefixtures("two_lanes")
def test_out_of_memory_halves_the_batch(scenes, monkeypatch):
    pull = Opponent.pull

    def cramped(self, values, step, batch, stage):
        if batch > 2:
            raise torch.OutOfMemoryError
        return pull(self, values, step, batch, stage)

    monkeypatch.setattr(Opponent, "pull", cramped)
    run = training(scenes, steps=5)
    list(run)
    assert run.outcome().views == 5 * 2 * 2


@pytest.mark.usefixtures("two_lanes")
def test_out_of_memory_while_scoring_scenes_loses_none(scenes, monkeypatch):
    roomy, cramped, call = training(scenes, steps=5), training(scenes, steps=5), StandIn.__call__

    def two_at_most(self, frames, *args):
        if len(frames) > 2:
            raise torch.OutOfMemoryError
        return call(self, frames, *args)

    list(roomy)
    monkeypatch.setattr(StandIn, "__call__", two_at_most)
    list(cramped)
    first = [run._opponents[0]._pool._frames[:8] for run in (roomy, cramped)]
    assert torch.equal(*first)


@pytest.mark.parametrize(
    ("name", "shortcut"),
    [
        ("test_resnet", "windows"),
        ("test_efficientnet", "windows"),
        ("test_convnext", "windows"),
        ("test_vit", "tokens"),
    ],
)
def test_shortcuts_are_found_by_probing(name, shortcut):
    model = patchgen.Classifier(timm.create_model(name), input_size=160)
    assert any(shortcut in each for each in StandIn(model, torch.rand(2, 3, 160, 160), window=(64, 64)).shortcuts)


def small_swin():
    sizes = {"img_size": 160, "window_size": 5, "embed_dim": 8, "depths": (2, 2), "num_heads": (1, 2)}
    return timm.create_model("swin_tiny_patch4_window7_224", num_classes=10, **sizes).eval()


def test_swin_takes_windows_and_the_users_own_keeps_its_size():
    net = small_swin()
    assert StandIn(patchgen.Classifier(net, input_size=160), torch.rand(1, 3, 160, 160), window=(64, 64)).takes_windows
    with pytest.raises(AssertionError, match="height"):
        net(torch.rand(1, 3, 64, 64))


class Blocky(Colours):
    """It takes only sides that 32 divides."""

    def forward(self, x):
        return super().forward(functional.pixel_shuffle(functional.pixel_unshuffle(x, 32), 32))


def test_a_model_that_takes_only_some_windows_gets_only_those(scenes, monkeypatch):
    monkeypatch.setattr(race, "HEAT_STEPS", 16)
    sides, net = set(), Blocky()
    net.register_forward_hook(lambda _, args, __: sides.add(args[0].shape[-1]))
    patchgen.train(classifier(net, input_size=160), patchgen.Photos.open(scenes), target="red", size=0.3, steps=160)
    assert sides == {64, 96, 160}


@pytest.mark.parametrize("fused", [True, False])
def test_attention_gets_windows_only_while_the_patch_finds_its_shapes(scenes, fused):
    sides, net = [], small_swin()
    for module in net.modules():
        module.fused_attn = fused
    model = patchgen.Classifier(net, input_size=160)
    options = {"situation": Situation(size=0.3), "mask": load_shape("circle"), "budget": Budget(steps=6)}
    run = Training([model], [choose_goal(model, Wish(1))], patchgen.Photos.open(scenes), **options)
    run._opponents[0].standin._copy.register_forward_hook(
        lambda _, args, __: sides.extend([args[0].shape[-1]] * args[0].requires_grad)
    )
    list(run)
    assert sides == [64, 64, 160, 160, 160, 160]


def test_a_choice_among_branches_is_not_attention():
    model = patchgen.Classifier(timm.create_model("resnest14d"), input_size=96)
    found = StandIn(model, torch.rand(1, 3, 96, 96), window=(64, 64))
    assert found.takes_windows
    assert not found.attends


def test_a_fine_pattern_is_exported_with_the_light_that_training_saw():
    world = World(Situation(), colours().framing)
    canvas = Canvas(load_shape("square"), [world])
    values = 3 * torch.randn(len(canvas.start(torch.Generator())), generator=torch.Generator().manual_seed(0))
    exported = torch.from_numpy(np.array(canvas.export(values).convert("RGB"))).permute(2, 0, 1) / 255
    trained, saved = (rgb_to_linear_rgb(each).mean().item() for each in (canvas.paint(values, canvas.fine), exported))
    assert saved == pytest.approx(trained, rel=0.01)


@pytest.mark.parametrize(
    ("side", "situation", "widths"),
    [
        (100, {"size": (0.2, 0.3)}, [30, 60]),
        (100, {"size": (0.2, 0.3), "frame": (150, 150)}, [30, 45]),
        (100, {"size": (0.2, 0.3), "frame": (50, 50)}, [15, 15]),
        (100, {"size": (0.3, 0.3), "conditions": "digital", "world": {"roll_deg": 0}}, [30, 30]),
        (400, {"size": (0.2, 0.5)}, [200, 256]),
        (600, {"size": (0.2, 0.5)}, [300, 300]),
    ],
)
def test_the_canvas_is_no_finer_than_the_sensor_or_a_paste_can_show(side, situation, widths):
    world = World(Situation.checked(situation), classifier(Colours(), input_size=side).framing)
    canvas = Canvas(load_shape("square"), [world])
    values = canvas.start(torch.Generator())
    assert [canvas.paint(values[: raster.count], raster).shape[-1] for raster in (canvas.plain, canvas.fine)] == widths


def test_the_fine_level_is_trained_late(scenes):
    run = training(scenes, steps=20)
    fine = run._canvas.fine.alpha.numel() * 3
    assert [bool(run._adam.values[-fine:].any()) for _ in run] == [False] * 13 + [True] * 7


def test_hope_reaches_a_dead_unit_only_to_raise_it():
    smoothing, gradients = Smoothing(), []
    for hope in (0, 0.3):
        dead = torch.tensor([-101.0, -99.0], requires_grad=True)
        with Rewriting(smoothing.handlers(Softness(hope=hope))):
            activated = functional.relu(dead)
        assert not activated.any()
        gradients += torch.autograd.grad(activated[1] - activated[0], dead)[0].tolist()
    assert gradients == pytest.approx([0, 0, -0.3, 0], abs=1e-6)


@pytest.mark.parametrize("curve", [nn.SiLU(inplace=True), nn.Hardswish(inplace=True), nn.GELU("tanh")])
def test_a_curve_that_is_not_smoothed_keeps_its_values_and_gradient(curve):
    x = torch.linspace(-30, 30, 601, requires_grad=True)
    with Rewriting(Smoothing().handlers(Softness())):
        found = curve(x.clone())
    expected = curve(x.clone())
    assert torch.allclose(found, expected, atol=1e-6)
    assert torch.allclose(*(torch.autograd.grad(each, x, x.cos())[0] for each in (found, expected)), atol=1e-5)


def test_a_flattening_head_gets_whole_frames():
    assert not StandIn(classifier(Flattening()), torch.rand(2, 3, 64, 64), window=(32, 32)).takes_windows


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 7, "stride": 2, "padding": 3},
        {"kernel_size": 4, "stride": 4},
        {"kernel_size": (3, 5), "stride": 3, "padding": (0, 2)},
        {"kernel_size": 3, "stride": 2, "padding": 1, "groups": 3},
        {"kernel_size": 3, "stride": (1, 2), "dilation": 2},
        {"kernel_size": 3, "padding": "same"},
    ],
)
def test_frozen_convolutions_keep_values_and_gradients(options):
    net = nn.Sequential(nn.Conv2d(3, 6, **options), nn.BatchNorm2d(6), nn.Tanh(), nn.BatchNorm2d(6))
    frames = torch.rand(2, 3, 23, 30, requires_grad=True)
    net(frames)
    net.eval().requires_grad_(False)
    frozen = copy.deepcopy(net)
    with Rewriting(FrozenConvolutions(frozen, frames).handlers()):
        found = frozen(frames)
    expected = net(frames)
    assert torch.allclose(found, expected, atol=1e-5)
    gradients = [torch.autograd.grad(each.square().sum(), frames)[0] for each in (found, expected)]
    assert torch.allclose(*gradients, atol=1e-4)


def test_a_real_model_is_fooled_in_print(resnet):
    patch = patchgen.train(resnet, target="banana", steps=40)
    trials = patchgen.evaluate(patch, resnet, patchgen.Photos.builtin().split()[1].sample(40), views=40)
    assert trials.rate("patch").success > 0.5
    assert trials.rate("control").success == 0


@pytest.mark.parametrize(("batch", "opponents"), [(4, 2), (64, 1)])
def test_every_step_has_near_and_far_views_in_runs_of_like_size(batch, opponents):
    widths = torch.randperm(STEPS_PER_DRAW * batch, generator=torch.Generator().manual_seed(0)).float()
    dealt = [widths[_dealt(widths, 4, descending=bool(number))] for number in range(opponents)]
    assert all(torch.equal(each.sort().values, widths.sort().values) for each in dealt)
    runs = torch.cat([each.view(STEPS_PER_DRAW, -1, 4) for each in dealt], 1)
    assert (runs.amax(2) - runs.amin(2) == 3).all()
    assert (runs.mean((1, 2)) - widths.mean()).abs().max() < 0.05 * len(widths)


def test_crops_are_the_parts_asked_for(scenes):
    pool = training(scenes, classifier(Colours(), input_size=(60, 84)), steps=1)._opponents[0]._pool
    pool._frames.random_(generator=torch.Generator().manual_seed(0))
    parts = pool.crop(torch.tensor([0, len(pool) - 1]), torch.tensor([[3, 5], [64, 50]]), (20, 10))
    assert torch.equal(parts, torch.stack([pool._frames[0, :, 5:15, 3:23], pool._frames[-1, :, 50:, 64:]]))
