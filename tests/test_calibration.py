import functools
import json

import filming
import numpy as np
import pytest
import torch
from conftest import TOY
from PIL import Image, ImageCms

import patchgen
import printables
from eval_camera.files import read_bgr
from eval_camera.markers import find_markers
from patchgen.photos.opencv import cv2
from patchgen.world.fit import colour_difference
from patchgen.world.profile import Profile, look_up

COLOURS = np.random.default_rng(0).integers(0, 256, (1, 300, 3), np.uint8)


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    return filming.page(printables.write_chart(tmp_path_factory.mktemp("chart") / "chart.pdf"))


def shoot(reflectance, **options):
    pose = {
        "distance_m": 0.42,
        "tilt_deg": 25,
        "axis_deg": 70,
        "roll_deg": 80,
        "slope": 0.4,
        "quality": 75,
        "light": 0.8,
    }
    return filming.photograph(reflectance, filming.plain(), **pose | options)


def error_of(profile, printer):
    """On colours that are not on the chart, against the printer itself."""
    truth = (printer(COLOURS) / printer(np.full((1, 1, 3), 255, np.uint8)))[0].clip(0, 1) ** (1 / 2.2)
    predicted = look_up(profile.volume(), torch.from_numpy(COLOURS).mT / 255)[0].T.numpy()
    return colour_difference(predicted, truth).mean()


@pytest.mark.parametrize("name", ["press", "inkjet", "starved"])
def test_a_photographed_chart_recovers_the_printer(cli, chart, tmp_path, name, request):
    printer = getattr(filming, name)
    if name == "press":
        printer = functools.partial(printer, profile=request.getfixturevalue("data") / "icc/FOGRA39L_coated.icc")
    Image.fromarray(shoot(printer(chart))).save(tmp_path / "photo.PNG")
    code, printed = cli("calibrate", tmp_path / "photo.PNG", "--out", tmp_path / "printer.json")
    assert code == 0, printed
    profile = Profile.load(tmp_path / "printer.json")
    assert f"{profile.error_ciede2000:.1f}"[:2] in printed
    assert profile.error_ciede2000 < 3
    assert error_of(profile, printer) < 3
    assert profile.fov_deg == pytest.approx(70, abs=3)
    assert Image.open(tmp_path / "printer-fit.png").width > 500
    assert cli("calibrate", tmp_path / "photo.PNG", "--out", tmp_path / "printer.json")[0] == 2


def test_a_filmed_chart_uses_its_best_frame_and_training_uses_the_profile(cli, chart, tmp_path, scenes):
    frames = [shoot(filming.inkjet(chart), blur_px=blur) for blur in (5, 0.8, 5)]
    video = filming.write_video(tmp_path / "chart.mp4", frames, rate=1)
    profile = patchgen.jobs.calibrate(video, out=tmp_path / "printer.json")
    arguments = ["--model", TOY, "--target", "red", "--photos", scenes, "--steps", 60, "--printer", profile]
    assert cli("train", *arguments, "--out", tmp_path / "run")[0] == 0
    assert json.loads((tmp_path / "run/report.json").read_text())["results"][0]["success"] > 0.8
    patch, proof = (
        np.asarray(Image.open(tmp_path / "run" / name))[250:251, 250:251, :3] for name in ("patch.png", "proof.png")
    )
    assert np.abs(proof - 255 * (filming.inkjet(patch) / 0.895) ** (1 / 2.2)).max() < 16


def test_icc_profiles_work_as_printers(data, tmp_path):
    path = data / "icc/FOGRA39L_coated.icc"
    assert error_of(Profile.load(path), lambda rgb: filming.press(rgb, path) - 0.02) < 1
    (tmp_path / "rgb.icm").write_bytes(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    assert error_of(Profile.load(tmp_path / "rgb.icm"), lambda rgb: (rgb / 255) ** 2.2) < 0.1


def glaring(chart):
    y, x = np.indices(chart.shape[:2])
    return filming.paper(chart) + 0.25 * np.exp(-((x - 500) ** 2 + (y - 450) ** 2) / 2 / 90**2)[..., None]


def altered(chart, where, values):
    chart = chart.copy()
    chart[where] = values
    return filming.paper(chart)


GRID = np.s_[160:800, 40:800]


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (lambda chart: shoot(filming.paper(chart), blur_px=3), "blurred"),
        (lambda chart: shoot(filming.paper(chart), light=1.6), "clipped"),
        (lambda chart: shoot(filming.paper(chart), light=0.04), "too dark"),
        (lambda chart: shoot(glaring(chart)), "lare"),
        (lambda chart: shoot(filming.paper(chart), distance_m=1.0), "closer"),
        (lambda chart: shoot(altered(chart, np.s_[:150, :150], 255)), "Only 3 of"),
        (lambda chart: shoot(altered(chart, GRID, chart[GRID][::-1, ::-1])), "this version's"),
    ],
    ids=["blurred", "clipped", "dark", "glaring", "far", "marker missing", "other layout"],
)
def test_a_poor_photo_is_refused_with_a_remedy(cli, chart, tmp_path, fault, remedy):
    Image.fromarray(fault(chart)).save(tmp_path / "photo.jpg", quality=95)
    code, printed = cli("calibrate", tmp_path / "photo.jpg", "--out", tmp_path / "printer.json")
    assert code == 2
    assert remedy in printed
    assert not (tmp_path / "printer.json").exists()


@pytest.mark.parametrize("name", ["chart_a.jpg", "chart_b.jpg"])
def test_markers_are_found_in_real_photos_of_another_chart(cli, data, tmp_path, name):
    assert sorted(find_markers(cv2.cvtColor(read_bgr(data / "markers" / name), cv2.COLOR_BGR2GRAY))) == [0, 1, 2, 3]
    assert "another layout" in cli("calibrate", data / "markers" / name, "--out", tmp_path / "printer.json")[1]
