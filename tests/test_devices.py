"""The accelerator path. The meta device holds no values, so a step that mixes devices or reads one fails on it."""

import pytest
import timm
import torch
from toys import colours

import patchgen
from patchgen.attacks.standin.standin import StandIn
from patchgen.attacks.training import Training
from patchgen.goals.choose import Wish, choose_goal
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

ACCELERATORS = [
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's MPS")),
]


def training(model, steps):
    photos, mask = patchgen.Photos.builtin().split()[0], load_shape("circle")
    return Training(
        [model], [choose_goal(model, Wish(1))], photos, situation=Situation(), mask=mask, budget=Budget(steps=steps)
    )


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
def test_a_step_neither_mixes_devices_nor_reads_back(name, monkeypatch):
    model = patchgen.Classifier(timm.create_model(name), input_size=160).on(torch.device("meta"))
    monkeypatch.setattr(StandIn, "_agrees", lambda *_: True)  # Probes do read values. They are told that all is well.
    with monkeypatch.context() as probing:
        probing.setattr(torch.Tensor, "__bool__", lambda tensor: tensor.is_meta or bool(tensor.item()))
        probing.setattr(torch.Tensor, "__float__", lambda tensor: 1.0 if tensor.is_meta else float(tensor.item()))
        run = training(model, 3)
    assert [progress.step for progress in run] == [1, 2, 3]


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
