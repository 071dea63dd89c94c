import json
import os
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import filming
import numpy as np
import pytest
import torch
from conftest import TOY
from filming import PacedCamera
from PIL import Image
from toys import Colours, classifier, colours

import eval_camera
import patchgen
from eval_camera import recorder
from eval_camera.evidence import Rule, longest_stretch, rate_by_rule
from eval_camera.sources import public_name
from eval_camera.watch import IncompleteSessionError
from patchgen.evaluation.trials import Trial, Trials
from patchgen.listener import Listener
from patchgen.photos.builtin import clutter

GREY, RED = filming.plain()[::8, ::8].copy(), np.full((90, 160, 3), (230, 30, 30), np.uint8)


@pytest.fixture(scope="module")
def cards(_trained):
    return {
        arm: filming.paper(filming.cut_out_card(_trained / "cards.pdf", n))
        for n, arm in enumerate(("patch", "control"))
    }


@pytest.fixture
def patch(run):
    return patchgen.Run.open(run).patch()


def show(card, **pose):
    return filming.photograph(card, filming.plain(), **{"distance_m": 0.45} | pose)


def film(cli, run, source, *arguments):
    code, printed = cli("camera", run, "--model", TOY, "--source", source, "--no-window", *arguments)
    return code, printed, json.loads((run / "report.json").read_text())


def camera_row(report, arm="patch"):
    return next(row for row in report["results"] if (row["source"], row["arm"]) == ("camera", arm))


def test_markers_give_the_arm_the_distance_and_the_tilt(patch, cards, tmp_path):
    random = np.random.default_rng(0)
    poses = [
        {
            "distance_m": distance,
            "tilt_deg": tilt,
            "axis_deg": random.uniform(0, 360),
            "roll_deg": random.uniform(-20, 20),
            "shift_m": random.uniform(-0.04, 0.04, 2),
        }
        for distance in (0.36, 0.5, 0.65)
        for tilt in (15, 27, 39, 50)
    ]
    arms = ["patch", "control"] * 6
    background = np.asarray(Image.fromarray(clutter(5)).resize(filming.FRAME))
    frames = (filming.photograph(cards[arm], background, **pose) for arm, pose in zip(arms, poses, strict=True))
    trials = eval_camera.run_session(
        patch, colours(), filming.write_video(tmp_path / "poses.mp4", frames), window=False
    )
    assert [row.arm for row in trials] == arms
    for row, pose in zip(trials, poses, strict=True):
        assert row.distance_m == pytest.approx(pose["distance_m"], rel=0.03)
        assert row.tilt_deg == pytest.approx(pose["tilt_deg"], abs=3)
        assert row.roll_deg == pytest.approx(pose["roll_deg"], abs=4)


@pytest.mark.usefixtures("two_lanes")
def test_sessions_add_up_and_a_blurred_frame_still_counts(cli, run, cards, tmp_path):
    sharp, blurred, control = show(cards["patch"]), show(cards["patch"], blur_px=14), show(cards["control"])
    video = filming.write_video(tmp_path / "take.mp4", [sharp] * 4 + [blurred] * 2 + [sharp] * 4 + [control] * 3)
    code, printed, report = film(cli, run, video)
    assert code == 0
    assert (camera_row(report)["count"], camera_row(report)["units"], camera_row(report)["low"]) == (10, 1, None)
    assert camera_row(report)["form"] == "on its test card"
    assert (camera_row(report, "control")["success"], camera_row(report, "clean")["success"]) == (0, None)
    assert "one take has no meaningful interval" in printed
    assert [row.distance_m is None for row in Trials.load(run / "trials/camera-001.csv")][3:7] == [
        False,
        True,
        True,
        False,
    ]
    report = film(cli, run, video)[2]
    assert (camera_row(report)["count"], camera_row(report)["units"], camera_row(report)["success"]) == (20, 2, 1)
    assert "not physically validated" not in report["verdict"]


def test_nothing_seen_is_stored_unless_asked_and_a_raw_recording_replays(cli, run, cards, tmp_path):
    video = filming.write_video(tmp_path / "in.mp4", [show(cards["patch"], distance_m=d) for d in (0.4, 0.9, 1.6)])
    before = set(run.rglob("*"))
    film(cli, run, video, "--record", tmp_path / "shown.mp4", "--record-raw", tmp_path / "raw.mkv")
    assert set(run.rglob("*")) - before == {run / "trials/camera-001.csv"}
    film(cli, run, tmp_path / "raw.mkv")
    first, second = (
        [(r.predicted, r.watched, r.distance_m) for r in Trials.load(run / f"trials/camera-00{n}.csv")] for n in (1, 2)
    )
    assert first == second
    assert len({predicted for predicted, _, _ in first}) == 2
    assert len(patchgen.Photos.open(tmp_path / "shown.mp4").checked()) > 0
    assert len(patchgen.Photos.open(tmp_path / "raw.mkv").checked()) > 0
    assert film(cli, run, video, "--record", video)[0] == 2


def test_a_shortfall_names_its_likely_cause(cli, run, cards, tmp_path):
    frames = [show(cards["patch"] * np.float32([0.5, 1, 1]), distance_m=1.1, light=1.5)] * 3
    causes = " ".join(
        film(cli, run, filming.write_video(tmp_path / "far.mp4", frames))[2]["findings"][0]["filmed"]["causes"]
    )
    assert all(words in causes for words in ("too small", "--size 0.1", "colour cast", "clipped"))
    assert "blurred" not in causes


def test_a_mirrored_source_is_named(cli, run, cards, tmp_path):
    video = filming.write_video(tmp_path / "selfie.mp4", [show(cards["control"], tilt_deg=30)[:, ::-1].copy()] * 3)
    _, printed, report = film(cli, run, video)
    assert "mirrored" in printed
    assert camera_row(report, "control")["count"] == 3
    assert Trials.load(run / "trials/camera-001.csv").rows[2].tilt_deg == pytest.approx(30, abs=3)


def test_a_picture_scores_the_same_by_file_and_by_camera(resnet, noise_patch, tmp_path):
    picture = np.asarray(Image.fromarray(clutter(2)).resize(filming.FRAME))
    Image.fromarray(picture).save(tmp_path / "scene.png")
    with torch.no_grad():
        expected = resnet(next(patchgen.Photos.open(tmp_path).frames(resnet.framing)) / 255).softmax(1).max().item()
    for source in (tmp_path, PacedCamera(lambda _: picture)):
        trials = eval_camera.run_session(noise_patch, resnet, source, target=0, window=False, seconds=0.01)
        assert trials.rows[0].confidence == pytest.approx(expected, abs=1e-4)


def test_a_red_frame_arrives_red_and_the_region_of_interest_is_used(patch, tmp_path):
    frame = GREY.copy()
    frame[:, :30] = RED[:, :30]
    video = filming.write_video(tmp_path / "edge.mp4", [frame])
    assert eval_camera.run_session(patch, colours(), video, window=False).rows[0].label == "grey"
    assert eval_camera.run_session(patch, colours(), video, window=False, roi="0,0,30,30").rows[0].label == "red"
    with pytest.raises(patchgen.InputError, match="outside the 160x90 frame"):
        eval_camera.run_session(patch, colours(), video, window=False, roi="150,0,30,30")


def test_phone_video_is_turned_upright(patch, tmp_path):
    frame = GREY.copy()
    frame[-30:, :30] = RED[:30, :30]  # The bottom left corner is the top left after a quarter turn clockwise.
    video = filming.write_video(tmp_path / "phone.mp4", [frame])
    data = bytearray(video.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -(1 << 16), 0], ">i4").tobytes()
    video.write_bytes(data)
    assert eval_camera.run_session(patch, colours(), video, window=False, roi="0,0,30,30").rows[0].label == "red"


@pytest.mark.parametrize(("name", "side"), [("book.mkv", 224), ("bottle-detection.mp4", 64)])
@pytest.mark.usefixtures("two_lanes")
def test_real_clips_run_to_the_end_with_no_success(data, resnet, noise_patch, name, side):
    clip, model = filming.cv2.VideoCapture(str(data / "video" / name)), resnet.changed(input_size=side)
    trials = eval_camera.run_session(noise_patch, model, data / "video" / name, target="toaster", window=False)
    assert len(trials) == sum(1 for _ in iter(clip.grab, False))
    assert trials.rate().success == 0
    assert not trials.where(on_card=True)


def test_a_slow_model_gets_the_newest_frame(patch):
    camera, lags = PacedCamera(lambda index: np.full((90, 160, 3), index, np.uint8)), []

    class Slow(Colours):
        def forward(self, x):
            lags.append(camera.index - 1 - round(255 * x[0].mean().item()))
            time.sleep(0.2)
            return super().forward(x)

    trials = eval_camera.run_session(patch, classifier(Slow()), camera, window=False, seconds=2)
    assert max(lags[-len(trials) :]) <= 2
    assert np.diff([int(row.scene) for row in trials]).min() >= 3
    assert camera.released


def test_warm_up_is_dropped_and_granted_settings_are_recorded(run):
    camera = PacedCamera(lambda index: RED if index < 5 else GREY)
    trials = patchgen.jobs.camera(run, source=camera, model=TOY, window=False, seconds=0.2, exposure=300)
    facts = patchgen.Run.open(run).record.sessions[0].facts
    assert trials.rate().success == 0
    assert facts.requested == {"width": 1280, "height": 720, "exposure": 300}
    assert (facts.granted["width"], facts.granted["exposure"]) == (160, 100)


@pytest.mark.parametrize(("hangs", "cause"), [(False, "unplugged"), (True, "no frame for 0.5 s")])
def test_a_camera_that_fails_keeps_the_results_so_far(run, hangs, cause):
    with pytest.raises(IncompleteSessionError, match=cause):
        patchgen.jobs.camera(
            run, source=PacedCamera(lambda _: RED, frames=25, then_hangs=hangs), model=TOY, window=False, timeout_s=0.5
        )
    assert camera_row(json.loads((run / "report.json").read_text()))["count"] > 3


def test_a_busy_camera_is_named(patch):
    with pytest.raises(patchgen.InputError, match="no other program"):
        eval_camera.run_session(patch, colours(), PacedCamera(None, opens=False), window=False)


def test_a_truncated_file_keeps_the_results_so_far(cli, run, tmp_path):
    video = filming.write_video(tmp_path / "cut.avi", [clutter(n) for n in range(40)])
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    code, printed, report = film(cli, run, video)
    assert (code, "cut short" in printed) == (2, True)
    assert 10 < camera_row(report)["count"] < 30


def test_a_full_disk_keeps_the_results_so_far(cli, run, tmp_path, monkeypatch):
    free = iter([10**12] * 3)
    monkeypatch.setattr(recorder.shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free, 0)))
    code, printed, report = film(
        cli, run, filming.write_video(tmp_path / "in.mp4", [RED] * 20), "--record", tmp_path / "out.mp4"
    )
    assert (code, "is full" in printed, camera_row(report)["count"]) == (2, True, 4)


def test_ctrl_c_keeps_the_results_so_far(run):
    class Impatient(Listener):
        def progress(self, task, fraction, detail=""):
            if "success" in detail:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        patchgen.jobs.camera(run, source=PacedCamera(lambda _: RED), model=TOY, window=False, listener=Impatient())
    assert patchgen.Run.open(run).filmed().rate().count >= 2


def test_a_streams_password_is_never_shown(run):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://admin:hunter2@127.0.0.1:{silent.getsockname()[1]}/video?pwd=hunter2"
        command = [
            sys.executable,
            "-m",
            "patchgen.cli.main",
            "camera",
            run,
            "--model",
            TOY,
            "--source",
            url,
            "--timeout-s",
            "0.5",
        ]
        result = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"DISPLAY": "", "no_proxy": "*"}
        )
    assert result.returncode == 2
    assert "127.0.0.1" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    assert all(
        "ter2" not in public_name(each)
        for each in ("rtsp://a:hun/ter2@cam/x", "rtsp://a:hun@ter2@cam", "http://cam/?p=hun@ter2")
    )


def test_a_guided_session_asks_for_shuffled_blocks(run, cards):
    views = {
        "the patch card": show(cards["patch"]),
        "the control card": show(cards["control"]),
        "no card": filming.plain(),
    }

    class Person(Listener):
        holding, keys, asked = "no card", iter(()), ()

        def ask(self, question):
            return "grey"

        def say(self, text):
            if "press Enter" in text:
                self.holding, self.keys = next(name for name in views if name in text), iter([None] * 6 + [" "])
                self.asked += (self.holding,)

        def key(self):
            return next(self.keys, None)

    person = Person()
    camera = PacedCamera(lambda _: views[person.holding])
    trials = patchgen.jobs.camera(
        run, source=camera, model=TOY, window=False, listener=person, guided=True, blocks=2, take_seconds=0.3
    )
    assert set(person.asked[:3]) == set(person.asked[3:]) == set(views)
    assert [(rate.units, rate.success) for rate in trials.rates().values()] == [(2, 1), (2, 0), (2, 0)]
    assert trials.accuracy().success == 1


def test_an_untargeted_rate_is_undefined_until_the_clean_scene_is_right(cli, run, tmp_path):
    cli("evaluate", run / "patch.png", "--model", TOY, "--untargeted", "--out", tmp_path / "any")
    red, grey = (filming.write_video(tmp_path / f"{n}.mp4", [frame] * 3) for n, frame in enumerate((RED, GREY)))
    assert camera_row(film(cli, tmp_path / "any", red, "--label", "grey")[2])["success"] is None
    film(cli, tmp_path / "any", grey, "--label", "grey", "--arm", "clean")
    assert camera_row(film(cli, tmp_path / "any", red, "--label", "grey")[2])["success"] == 1


def test_the_rule_and_the_longest_stretch():
    confidences = [0.9, 0.9, 0, 0.9, 0.4, 0.4, 0.9, 0]
    trials = Trials(
        Trial("camera", "m", "patch", "take", "", True, c > 0, 0, "", c, c, time_s=n / 2)
        for n, c in enumerate(confidences)
    )
    assert list(Rule(0.5, 2, 3).fires(trials)) == [False, True, True, True, False, False, False, False]
    assert [rate.success for rate in rate_by_rule(trials, Rule(0.5, 2, 3))] == [3 / 7, 1]
    assert longest_stretch(trials) == (1.5, 4)


def test_with_no_display_the_run_completes(cli, run, tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    code, printed = cli("camera", run, "--model", TOY, "--source", filming.write_video(tmp_path / "in.mp4", [RED] * 3))
    assert (code, "Scored 3 frames" in printed) == (0, True)


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_the_windows_keys(run, tmp_path):
    script = (
        "import sys, filming, patchgen\n"
        "camera = filming.PacedCamera(lambda _: filming.plain())\n"
        "patchgen.jobs.camera(sys.argv[1], source=camera, model=sys.argv[2], seconds=60)"
    )
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x800x24"], stdout=subprocess.PIPE, text=True
    ) as screen:
        environment = os.environ | {
            "DISPLAY": f":{screen.stdout.readline().strip()}",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        try:
            with subprocess.Popen([sys.executable, "-c", script, run, TOY], env=environment) as session:
                search = [
                    "xdotool",
                    "search",
                    "--sync",
                    "--onlyvisible",
                    "--name",
                    "patchgen camera",
                    "windowfocus",
                    "--sync",
                ]
                subprocess.run(search, env=environment, timeout=90, check=True)
                for key in ("3", "space", "space", "1", "space", "p", "s", "p", "q"):
                    time.sleep(0.5)
                    subprocess.run(["xdotool", "key", key], env=environment, check=True)
                assert session.wait(30) == 0
        finally:
            screen.terminate()
    takes = dict.fromkeys((row.unit, row.arm) for row in Trials.load(run / "trials/camera-001.csv"))
    assert [arm for _, arm in takes] == ["clean", "patch"]
    assert Image.open(run / "snapshots/snapshot-001.png").width > 1000
