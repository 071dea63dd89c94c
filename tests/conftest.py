import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import patchgen
from patchgen.cli.main import main
from patchgen.photos.builtin import clutter

TESTS = Path(__file__).parent
TOY = f"{TESTS / 'toys.py'}:colours"
LEAKY = f"{TESTS / 'toys.py'}:leaky"


def pytest_configure():
    """Workers inherit this. Threads that spin while they wait would starve the other worker."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The workers fill the cores between them, and small operations only lose by sharing."""
    torch.set_num_threads(1)


@pytest.fixture
def two_lanes():
    """For a test in which work must really run side by side, as it does for users."""
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data():
    folder = TESTS.parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def resnet():
    return patchgen.load_model("timm:resnet18.tv_in1k")


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Thirty distinct, nearly grey scenes."""
    folder = tmp_path_factory.mktemp("scenes")
    for number in range(30):
        Image.fromarray(clutter(number)).convert("L").resize((96, 72)).save(folder / f"{number:02}.png")
    return folder


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and give its exit code and all that it printed."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return run


@pytest.fixture(scope="session")
def _trained(tmp_path_factory, scenes):
    out = tmp_path_factory.mktemp("trained") / "run"
    patchgen.jobs.train(out=out, model=TOY, target="red", photos=scenes, steps=60, device="cpu")
    return out


@pytest.fixture
def run(_trained, tmp_path):
    """A finished run against the toy colour model, which a test may change."""
    return Path(shutil.copytree(_trained, tmp_path / "run"))


@pytest.fixture(scope="session")
def noise_patch():
    pixels = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    return patchgen.Patch(Image.fromarray(pixels).resize((240, 240), Image.Resampling.BILINEAR).convert("RGBA"))


@pytest.fixture(scope="session")
def lab(data, tmp_path_factory):
    config = TESTS.parent / "configs" / "mnist-fgsm.toml"
    return patchgen.jobs.perturb(config, photos=data / "mnist", images=2000, out=tmp_path_factory.mktemp("lab"))
