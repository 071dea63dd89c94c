"""Whole commands on an accelerator. With no GPU it is a pretend one, which finds any tensor left on the CPU."""

import contextlib
import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pretend
import pytest
import torch
from conftest import LEAKY, TESTS, TOY

import patchgen
from patchgen.cli.main import main

TOYS = TESTS / "toys.py"
DEVICE = "cuda" if torch.cuda.is_available() else pretend.NAME


def command(*arguments):
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(printed):
        return main([str(each) for each in arguments]), " ".join(printed.getvalue().split())


@pytest.fixture(scope="module")
def process():
    start = pretend.as_the_best_device if DEVICE == pretend.NAME else None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start) as pool:
        yield pool


@pytest.fixture
def accelerated(process, scenes, tmp_path):
    return lambda *arguments: process.submit(command, *arguments, "--photos", scenes, "--out", tmp_path).result()


@pytest.mark.parametrize(
    "subject",
    [
        [TOY, "--target", "red", "--defence", "jpeg:50"],
        [f"{TOYS}:blobs", "--target", "leaf", "--conditions", "digital"],
        [f"{TOYS}:hues", "--untargeted", "--conditions", "digital"],
    ],
    ids=["defended classifier", "detector", "embedder with no weights"],
)
def test_every_kind_of_model_is_trained_and_scored(subject, accelerated, tmp_path):
    code, printed = accelerated("train", "--model", *subject, "--steps", 3)
    assert code == 0, printed
    run = patchgen.Run.open(tmp_path)
    assert run.record.training.outcome.device == DEVICE and len(run.trials(run.scored())) >= 600


def test_a_patch_is_scored_on_the_views_that_a_cpu_shows(process, run):
    for device in ("cpu", DEVICE):
        assert process.submit(command, "evaluate", run, "--model", TOY, "--device", device).result()[0] == 0
    opened = patchgen.Run.open(run)
    here, there = (
        {(row.scene, row.arm, row.x, row.tilt_deg): row.watched for row in opened.trials(each)}
        for each in opened.record.evaluations[-2:]
    )
    assert len(here) >= 600 and there == pytest.approx(here, abs=0.05)


def test_pixels_are_attacked(accelerated):
    code, printed = accelerated("perturb", "--model", LEAKY, "--target", "red", "--epsilon", 0.3)
    assert code == 0 and "FGSM at epsilon 0.3 leaves 0.0%" in printed, printed


def test_a_model_that_runs_only_on_the_cpu_takes_the_others_there(accelerated, tmp_path):
    code, printed = accelerated("train", "--model", TOY, "--model", f"{TOYS}:stubborn", "--target", "red", "--steps", 1)
    assert code == 0 and "Using the CPU" in printed and "same device" in printed, printed
    assert patchgen.Run.open(tmp_path).record.training.outcome.device == "cpu"


def test_it_is_refused_if_the_device_was_named(accelerated):
    code, printed = accelerated("train", "--model", f"{TOYS}:stubborn", "--target", "red", "--device", DEVICE)
    assert code == 2 and f"does not run on {DEVICE}" in printed and "--device cpu" in printed
