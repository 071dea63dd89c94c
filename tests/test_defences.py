import itertools
import json

import pytest
import torch
from conftest import LEAKY, TESTS
from scipy.special import betaincinv, ndtr, ndtri
from torch import nn
from toys import SIDE, Colours, classifier, colours

import patchgen
from patchgen.attacks.pixels import PixelAttack
from patchgen.defences.choose import DEFENCES, choose_defences
from patchgen.defences.masking import DoubleMasking
from patchgen.defences.smoothing import Smoothing
from patchgen.goals.classifying import Untargeted
from patchgen.hardening.adversaries import PixelAdversary
from patchgen.hardening.certificates import RISK, certify_masking, certify_smoothing
from patchgen.hardening.fitting import fit, trainable_copy
from patchgen.photos.mnist import read_mnist


def rows_of(folder):
    return {row["defence"]: row for row in json.loads((folder / "report.json").read_text())["results"]}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", DEFENCES)
def test_a_defence_changes_frames_and_lets_a_gradient_through(name, channels):
    frames = torch.rand(2, channels, 40, 56, generator=torch.Generator().manual_seed(0)).requires_grad_()
    prepared = choose_defences(name)[0].prepare(frames)
    (gradient,) = torch.autograd.grad(prepared.square().sum(), frames)
    assert prepared.shape == frames.shape and not torch.allclose(prepared, frames, atol=1e-2)
    assert gradient.isfinite().all() and (gradient != 0).float().mean() > 0.1


def test_gradient_smoothing_darkens_only_the_busy_part():
    frame = torch.full((1, 3, 100, 100), 0.6)
    frame[..., :30, :30] = torch.rand(30, 30, generator=torch.Generator().manual_seed(0))
    smoothed = choose_defences("lgs")[0].prepare(frame)
    assert smoothed[..., :30, :30].mean() < 0.2 and torch.equal(smoothed[..., 50:, :], frame[..., 50:, :])


@pytest.mark.parametrize("spec", ["jpg", "jpeg:0", "jpeg:high", "detect", "retrain", "detect:missing.json"])
def test_a_wrong_defence_is_refused(spec, cli, tmp_path):
    assert cli("train", "--model", LEAKY, "--untargeted", "--defence", spec, "--out", tmp_path)[0] == 2


def test_smoothing_agrees_with_the_closed_form_on_a_linear_model():
    """There the smoothed class changes exactly at the plane, so the true radius is the distance to it."""
    layer, defence, samples = nn.Linear(3 * 8 * 8, 1), Smoothing(0.25), 20_000
    nn.init.ones_(layer.weight), nn.init.constant_(layer.bias, -96)
    model = patchgen.Classifier(nn.Sequential(nn.Flatten(), layer), input_size=8)
    for distance in (0.1, 0.3, 0.5):
        frame = torch.full((3, 8, 8), 0.5 + distance / 192**0.5)
        found, wins = certify_smoothing(model, defence, frame, samples), samples * ndtr(distance / 0.25)
        assert found.predicted == 1 and found.radius <= distance
        assert found.radius == pytest.approx(0.25 * ndtri(betaincinv(wins, samples - wins + 1, RISK)), abs=0.015)
        strongest = frame - found.radius / 192**0.5
        assert (model(defence.prepare(strongest.expand(200_000, -1, -1, -1))).argmax(1) == 1).float().mean() > 0.5
    assert certify_smoothing(model, defence, torch.full((3, 8, 8), 0.5), samples) is None


@pytest.mark.parametrize(("height", "width", "side"), [(64, 64, 0.2), (37, 50, 0.15), (28, 28, 0.6)])
def test_one_mask_hides_a_square_wherever_it_is(height, width, side):
    defence, frame = DoubleMasking(side), torch.zeros(3, height, width)
    masks, px = defence.masks(frame), defence.side_px(frame)
    assert masks.unfold(2, px, 1).unfold(3, px, 1).flatten(-2).all(-1).any(0).all()


def test_no_square_inside_the_certificate_changes_a_masked_prediction():
    net = Colours()
    net.head.bias.data[0] = 3
    model, defence, frame = classifier(net), DoubleMasking(0.25), torch.full((3, SIDE, SIDE), 0.4)
    certificate = certify_masking(model, defence, frame)
    px, frames = int(certificate.radius), []
    for x, y, channel in itertools.product((0, 13, 30, SIDE - px), (0, 21, SIDE - px), range(3)):
        frames.append(frame.clone())
        frames[-1][:, y : y + px, x : x + px] = torch.eye(3)[channel].view(3, 1, 1)
    assert (model(torch.stack(frames)).argmax(1) != certificate.predicted).all()
    assert (model.defended(defence)(torch.stack(frames)).argmax(1) == certificate.predicted).all()
    assert certify_masking(model, defence, frames[0]) is None


def test_adversarial_training_buys_robust_accuracy(lab, data):
    (digits, held_out), generator = read_mnist(data / "mnist"), torch.Generator().manual_seed(0)
    plain, attack = patchgen.load_model(f"lab:dense@{lab / 'trained.safetensors'}"), PixelAttack("pgd", 0.1)
    hardened, digits, held_out = trainable_copy(plain), digits.sample(20_000), held_out.sample(300)
    options = {"epochs": 1, "step_size": 2e-3, "generator": generator, "adversary": PixelAdversary(attack, generator)}
    list(fit(hardened, digits.frames, digits.classes, **options))
    before, after = (
        (
            each(attack(each, Untargeted(each), held_out.frames, held_out.classes, generator)).argmax(1)
            == held_out.classes
        )
        .float()
        .mean()
        for each in (plain, hardened)
    )
    assert before < 0.25 and after > 0.6


@pytest.fixture(scope="module")
def table(_trained, scenes, tmp_path_factory):
    out, defences = tmp_path_factory.mktemp("table"), ["bits", "detect", "patchcleanser", "smoothing", "retrain"]
    values = {"steps": 30, "images": 20, "certify": 4, "pgd_steps": 5, "epochs": 10, "step_size": 0.02}
    return patchgen.jobs.harden(out=out, model=LEAKY, photos=scenes, patch=str(_trained), defence=defences, **values)


def test_the_table_gives_the_worse_of_the_old_attack_and_a_new_one(table):
    rows = rows_of(table.folder)
    assert all(row["success"] == max(row["old"]["success"], row["new"]["success"]) for row in rows.values())
    assert rows["none"]["old"]["success"] > 0.8 and not rows["none"]["masking"]
    assert rows["detect"]["old"]["success"] < 0.3 and rows["detect"]["alarm"]["clean"]["success"] < 0.2
    assert "says nothing of a larger sticker" in rows["patchcleanser:0.15"]["certificate"]["covers"]
    assert rows["retrain"]["old"]["success"] < 0.5


def test_what_harden_fits_is_used_by_other_commands(table, run, cli, tmp_path):
    alarmed = patchgen.jobs.evaluate(run, model=LEAKY, defence=f"detect:{table / 'alarm.json'}")
    assert alarmed.rate().success < 0.3 and len(alarmed.where(arm="patch", alarm=True)) > 100
    assert patchgen.jobs.evaluate(run, model=f"{LEAKY}@{table / 'hardened.safetensors'}").rate().success < 0.5
    assert "not trained against" in cli("report", run, "--fail-above", 0.99)[1]


def test_overwriting_never_takes_weights_that_are_still_needed(table, cli, scenes, tmp_path):
    flags = ["--photos", scenes, "--overwrite", "--out"]
    code, text = cli("perturb", "--model", f"{LEAKY}@{table / 'hardened.safetensors'}", *flags, table.folder)
    assert code == 2 and "another --out" in text and (table / "hardened.safetensors").exists()
    (tmp_path / "trained.safetensors").write_text("the user's own")
    assert cli("perturb", "--model", LEAKY, *flags, tmp_path)[0] == 2
    assert cli("train", "--model", LEAKY, "--untargeted", "--steps", 1, *flags, tmp_path)[0] == 0
    assert (tmp_path / "trained.safetensors").read_text() == "the user's own"


@pytest.mark.parametrize("attack", ["patch", "pgd"])
@pytest.mark.parametrize("model", ["masked", "rounded"])
def test_masked_gradients_are_flagged(model, attack, cli, scenes, tmp_path):
    flags = ["--attack", attack, "--defence", "blur", "--steps", 4, "--images", 10, "--photos", scenes]
    code, text = cli("harden", "--model", f"{TESTS / 'toys.py'}:{model}", *flags, "--out", tmp_path)
    assert code == 0 and text.startswith("Inconclusive")
    assert {"masked": "The gradient misleads", "rounded": "An unbounded attack fails"}[model] in (
        tmp_path / "report.html"
    ).read_text()


@pytest.mark.usefixtures("two_lanes")
def test_a_patch_is_trained_through_a_hard_and_a_random_step(scenes):
    model, (photos, held_out) = (
        patchgen.defend(colours(), "jpeg+bits:3", "resize"),
        patchgen.Photos.open(scenes).split(),
    )
    patch = patchgen.train(model, photos, target="red", steps=40)
    assert model.name.endswith("+ jpeg:50 + bits:3 + resize:0.8")
    assert patchgen.evaluate(patch, model, held_out, views=40).rate().success > 0.8
