"""Pixel attacks, the MNIST lab and the substitute."""

import json

import foolbox
import numpy as np
import pytest
import torch
from conftest import LEAKY, TESTS
from PIL import Image

import patchgen
from patchgen.attacks.pixels import PixelAttack
from patchgen.goals.classifying import Targeted, Untargeted
from patchgen.hardening.substitute import Substitute
from patchgen.photos.mnist import read_mnist


@pytest.fixture(scope="module")
def digits(data):
    return read_mnist(data / "mnist")[1].sample(300)


@pytest.fixture(scope="module")
def dense(lab):
    return patchgen.load_model(f"lab:dense@{lab / 'trained.safetensors'}")


def attacked(model, digits, *settings, goal=None, **more):
    goal, generator = goal or Untargeted(model), torch.Generator().manual_seed(0)
    return PixelAttack(*settings, **more)(model, goal, digits.frames, digits.classes, generator)


def accuracy(model, frames, digits):
    return float((model(frames).argmax(1) == digits.classes).float().mean())


def test_the_lab(lab, dense):
    rows = {
        (row["attack"], row["epsilon"]): row["accuracy"]
        for row in json.loads((lab / "report.json").read_text())["results"]
    }
    assert sum(map(torch.numel, dense.net.parameters())) == 101_770
    assert rows["fgsm", 0] >= 0.92 and rows["fgsm", 0.25] <= 0.05 and rows["noise", 0.25] > 0.4


def test_saved_pictures_fool_the_model_when_read_back(lab, dense, data):
    classes = read_mnist(data / "mnist")[1].sample(2000).classes
    files = sorted(lab.folder.glob("examples/*.png"))
    frames = torch.from_numpy(np.stack([Image.open(path) for path in files]))[:, None]
    assert len(files) > 20
    assert (dense(frames).argmax(1) != classes[[int(path.stem[-5:]) for path in files]]).all()


def test_fgsm_is_foolboxs(dense, digits):
    wrapped = foolbox.PyTorchModel(dense.net.double().eval(), (0, 1))
    theirs = foolbox.attacks.FGSM()(wrapped, digits.frames.double() / 255, digits.classes, epsilons=0.1)[1]
    dense.net.float()
    assert ((attacked(dense, digits, "fgsm", 0.1) - 255 * theirs).abs() > 1).float().mean() < 1e-4


@pytest.mark.parametrize(("norm", "epsilon", "rival"), [("linf", 15 / 255, "LinfPGD"), ("l2", 1.2, "L2PGD")])
def test_pgd_keeps_its_bound_and_is_as_strong_as_foolboxs(norm, epsilon, rival, dense, digits):
    ours = attacked(dense, digits, "pgd", epsilon, norm, steps=10)
    change = (ours.float() - digits.frames).flatten(1) / 255
    assert change.norm(p=2 if norm == "l2" else torch.inf, dim=1).max() <= epsilon + 1e-6
    torch.manual_seed(0)
    attack = getattr(foolbox.attacks, rival)(steps=10, rel_stepsize=0.25)
    theirs = attack(
        foolbox.PyTorchModel(dense.net.eval(), (0, 1)), digits.frames / 255, digits.classes, epsilons=epsilon
    )[1]
    assert 0.1 < accuracy(dense, ours, digits) <= accuracy(dense, theirs, digits)


def test_restarts_count_when_an_attack_is_to_transfer(dense, digits):
    goal, losses = Untargeted(dense), []
    for restarts in (1, 5):
        attack = PixelAttack("pgd", 0.1, steps=2, restarts=restarts, persists=True)
        frames, classes = digits.frames[:100], digits.classes[:100]
        losses.append(
            goal.own_loss(dense(attack(dense, goal, frames, classes, torch.Generator().manual_seed(0))), classes)
        )
    assert (losses[1] <= losses[0] + 1e-4).all() and (losses[1] < losses[0] - 1e-4).float().mean() > 0.5


def test_targeted_pgd_reaches_its_class(dense, digits):
    assert (dense(attacked(dense, digits, "pgd", 0.3, goal=Targeted(dense, 8))).argmax(1) == 8).float().mean() > 0.95


@pytest.mark.parametrize("answers", ["labels", "scores"])
def test_a_substitute_keeps_to_its_budget_and_transfers(answers, dense, digits, data):
    asked = []
    with dense.net.register_forward_hook(lambda _, inputs, __: asked.append(len(inputs[0]))):
        substitute = Substitute(dense, read_mnist(data / "mnist")[0].frames, queries=1500, answers=answers)
        assert list(substitute)[-1] == 1
    assert sum(asked) == 1500
    transferred = accuracy(dense, attacked(substitute.model, digits, "pgd", 0.15, persists=True), digits)
    assert transferred < accuracy(dense, attacked(dense, digits, "noise", 0.15), digits) - 0.4


def test_perturb_on_photos_and_a_masked_model(cli, scenes, tmp_path):
    flags = ["--photos", scenes, "--epsilon", "2/255,12/255", "--out", tmp_path, "--overwrite"]
    code, text = cli("perturb", "--model", LEAKY, "--target", "red", *flags)
    rows = json.loads((tmp_path / "report.json").read_text())["results"]
    assert code == 0 and "masked" not in text
    assert [row["attack_success"]["success"] for row in rows if row["attack"] == "pgd"] == [0, 0, 1]
    assert "Inconclusive" in cli("perturb", "--model", f"{TESTS / 'toys.py'}:masked", *flags)[1]
    assert cli("report", tmp_path)[0] == 0 and cli("sheet", tmp_path)[0] == 2


def test_epsilon_in_levels_is_refused(cli, tmp_path):
    code, text = cli("perturb", "--epsilon", 8, "--out", tmp_path)
    assert code == 2 and "8/255" in text
