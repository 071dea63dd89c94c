"""The accelerator path. The meta device holds no values, so a step that mixes devices or reads one fails on it."""

import itertools

import pytest
import timm
import torch
from toys import colours

import patchgen
from patchgen.attacks import race
from patchgen.attacks.replay import replay
from patchgen.attacks.schedule import MOLTEN
from patchgen.attacks.training import BATCHES, Training
from patchgen.goals.choose import Wish, choose_goal
from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
ACCELERATORS = [
    pytest.param("cuda", marks=NEEDS_CUDA),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's MPS")),
]


def training(model, steps):
    photos, mask = patchgen.Photos.builtin().split()[0], load_shape("circle")
    return Training(
        [model], [choose_goal(model, Wish(1))], photos, situation=Situation(), mask=mask, budget=Budget(steps=steps)
    )


def on_meta(name, steps, monkeypatch):
    model = patchgen.Classifier(timm.create_model(name), input_size=160).on(torch.device("meta"))
    with monkeypatch.context() as probing:  # Probes do read values. They are told that all is well.
        probing.setattr(torch.Tensor, "__bool__", lambda tensor: tensor.is_meta or bool(tensor.item()))
        probing.setattr(torch.Tensor, "__float__", lambda tensor: 1.0 if tensor.is_meta else float(tensor.item()))
        return training(model, steps)


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
def test_a_step_neither_mixes_devices_nor_reads_back(name, monkeypatch):
    run = on_meta(name, 3, monkeypatch)
    assert [progress.step for progress in run] == [1, 2, 3]


def test_every_zoom_is_probed_before_the_first_step(monkeypatch):
    opponent = on_meta("test_efficientnet", 3, monkeypatch)._opponents[0]
    shown = set()
    for step in range(race.HEAT_STEPS):
        opponent._choose_window(race.heat_stage(2, step, MOLTEN))  # A probe made now would fail, and refuse the size.
        shown.add(opponent._shown[0])
    assert shown == {96, 112, 128, 144, 160}


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
def test_a_recorded_step_stays_on_its_device_so_that_it_can_be_captured(name, monkeypatch):
    monkeypatch.setattr(replay, "PLAIN_STEPS", 1)
    run = on_meta(name, 7, monkeypatch)
    assert len(list(itertools.islice(run, 2))) == 2
    tape = run._opponents[0]._replay._tape
    assert tape.faithful
    assert tape.devices == {torch.device("meta")}


@pytest.mark.parametrize(("groups", "last"), [(1, True), (2, True), (8, False)])
def test_only_a_depthwise_convolution_leaves_the_channels_last_layout(groups, last):
    net, given = torch.nn.Conv2d(8, 8, 3, groups=groups, device="meta"), []
    x = torch.empty(2, 8, 6, 6, device="meta", memory_format=torch.channels_last)

    def plain(x, weight, *options):
        given.extend([x, weight])
        return torch.conv2d(x, weight, *options)

    FrozenConvolutions(net, x).handlers()[torch.conv2d](plain, x, net.weight, groups=groups)
    assert [tensor.is_contiguous() for tensor in given] == [not last] * 2


@NEEDS_CUDA
@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
def test_steps_become_cuda_graphs(name):
    run = training(patchgen.Classifier(timm.create_model(name), input_size=160).on(torch.device("cuda")), 60)
    list(run)
    assert "CUDA graphs" in run.outcome().shortcuts


@NEEDS_CUDA
def test_a_full_gpu_halves_the_batch():
    run = training(patchgen.Classifier(timm.create_model("resnet50")).on(torch.device("cuda")), 40)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 400 * 2**20
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        list(run)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert run.outcome().steps == 40
    assert run.outcome().views <= 40 * BATCHES["cuda"] / 2


@pytest.mark.parametrize("device", ACCELERATORS)
def test_training_and_scoring_on_an_accelerator(device, scenes):
    model = colours()
    patch = patchgen.train(model, target="red", steps=80, device=device)
    rates = [
        patchgen.evaluate(patch, model, patchgen.Photos.open(scenes), device=each).rate() for each in (device, "cpu")
    ]
    assert rates[0].success == pytest.approx(rates[1].success, abs=0.03)
    assert rates[0].success > 0.85
    assert model.device.type == "cpu"
