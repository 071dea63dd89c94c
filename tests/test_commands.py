import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from conftest import TESTS, TOY
from PIL import Image

import patchgen
from patchgen.settings.audit import AuditSettings
from patchgen.settings.conditions import Conditions
from patchgen.settings.config import read_config
from patchgen.settings.pixels import HardenSettings, PerturbSettings
from patchgen.settings.run import TrainSettings

COMMANDS = {"train": TrainSettings, "audit": AuditSettings, "perturb": PerturbSettings, "harden": HardenSettings}

COMMAND = [sys.executable, "-m", "patchgen.cli.main"]
TRAIN = ["train", "--model", TOY, "--target", "red"]


def report_of(run):
    return json.loads((run / "report.json").read_text())


def config_of(run):
    return tomllib.loads((run / "config.toml").read_text())


def test_a_run_folder_holds_the_contract(run):
    assert {"patch.png", "sheet.pdf", "report.html", "report.json", "config.toml"} <= {
        path.name for path in run.iterdir()
    }
    report = report_of(run)
    assert report["format"] == 1
    assert [(row["source"], row["arm"]) for row in report["results"]] == [
        ("simulated", a) for a in ("patch", "control", "clean")
    ]
    assert all(row["low"] <= row["success"] <= row["high"] and row["units"] == 10 for row in report["results"])
    assert report["verdict"].startswith("A sticker can fool this model")
    assert "not physically validated" in report["verdict"]
    page = (run / "report.html").read_text()
    assert 'src="http' not in page
    assert str(TESTS) not in page + json.dumps(report)


def test_a_flag_overrides_the_toml_which_overrides_the_default(cli, tmp_path, scenes):
    (tmp_path / "scenes").symlink_to(scenes)
    text = '\ufefftarget = "blue"\r\nseconds = 99\r\nsize_mm = 80\r\nphotos = "scenes"\r\n'
    text += "[world]\r\ntilt_deg = [0, 10]\r\n"
    (tmp_path / "my.toml").write_bytes(text.encode())
    code, printed = cli(*TRAIN, tmp_path / "my.toml", "--steps", 2, "--out", tmp_path / "run")
    config = config_of(tmp_path / "run")
    assert code == 0
    assert (config["target"], config["steps"], config["size_mm"], config["fov_deg"]) == ("red", 2, 80, 70)
    assert config["world"]["tilt_deg"] == [0, 10]
    assert all(words in printed for words in ("80 mm wide", " m from a camera", "px of a 64x64 input", "2 steps"))


def test_a_resolved_config_repeats_its_run(cli, run, tmp_path):
    assert cli("train", run / "config.toml", "--out", tmp_path / "again")[0] == 0
    assert (tmp_path / "again/patch.png").read_bytes() == (run / "patch.png").read_bytes()


@pytest.mark.parametrize("path", sorted((TESTS.parent / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_example_configs_load(path):
    """Each names its command in its opening comment."""
    command = re.search(r"patchgen (train|audit|perturb|harden) ", path.read_text())
    assert COMMANDS[command[1] if command else "train"].checked(read_config(path)).model


def test_every_setting_is_documented():
    manual = "".join(path.read_text() for path in (TESTS.parent / "docs").glob("*.md"))
    assert not [
        key for group in (*COMMANDS.values(), Conditions) for key in group.model_fields if f"`{key}`" not in manual
    ]


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        ([], "", "No goal"),
        (["--target", "purple"], "", "no class called"),
        (["--target", "red", "--untargeted"], "", "not both"),
        (["--target", "red", "--size", "0.5:0.2"], "", "lower first"),
        (["--target", "red", "--size", "30"], "", "from 0.02 to 1"),
        (["--target", "red", "--distance-m", "90:100"], "", "Keep --distance-m"),
        (["--target", "red", "--seconds", "nan"], "", "finite"),
        (["--target", "red", "--frame", "720p"], "", "WIDTHxHEIGHT"),
        (["--target", "red", "--photos", "empty"], "", "holds no pictures"),
        (["--target", "red", "--photos", "missing"], "", "does not exist"),
        (["--target", "red", "--shape", "star"], "", "not circle, square"),
        (["--target", "red", "--printer", "my.toml"], "", "not a printer profile"),
        (["--target", "red", "--model", "resnet18"], "", "not a model spec"),
        (["--target", "red", "--model", "timm:resnet81"], "", "resnet18"),
        (["--target", "red", "--colour", "3"], "", "--colour"),
        ([], "targt = 'red'", "Did you mean `target`"),
        ([], "target = 'red'\n[world]\ntilt = 5", "Did you mean `tilt_deg`"),
        ([], "target = red", "not valid TOML"),
        pytest.param([], "#" * 2_000_000, "larger than", id="huge config"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, config, message):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("my.toml").write_text(config)
    code, printed = cli("train", "my.toml", "--model", TOY, "--out", "run", *arguments)
    assert code == 2
    assert message in printed
    assert not Path("run").exists()


def test_an_unwritable_run_exits_2(cli, tmp_path):
    (tmp_path / "file").touch()
    code, printed = cli(*TRAIN, "--out", tmp_path / "file/run")
    assert (code, "Cannot write" in printed) == (2, True)


def test_no_network_and_no_cached_model_exits_2(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [*COMMAND, "train", "--target", "toaster", "--out", tmp_path / "run"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert "not cached" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(cli, run, scenes):
    (run / "notes.txt").write_text("mine")
    before, arguments = (run / "patch.png").read_bytes(), [*TRAIN, "--photos", scenes, "--steps", 2, "--out", run]
    assert cli(*arguments)[0] == 2
    assert cli(*arguments, "--overwrite", "--shape", "star")[0] == 2
    assert (run / "patch.png").read_bytes() == before
    assert cli(*arguments, "--overwrite")[0] == 0
    assert (run / "patch.png").read_bytes() != before
    assert (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_patch_and_resumes(cli, tmp_path, scenes, blow):
    run = tmp_path / "run"
    with subprocess.Popen([*COMMAND, *TRAIN, "--photos", scenes, "--seconds", "300", "--out", run]) as process:
        while not (run / "patch.png").exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(blow)
    if blow == signal.SIGINT:
        assert report_of(run)["training"]["outcome"]["ending"] == "unfinished"
        assert report_of(run)["results"][0]["success"] > 0.8
    assert cli("train", "--resume", "--model", TOY, "--size", "0.2", "--out", run)[0] == 2
    assert cli("train", "--resume", "--model", TOY, "--steps", 1, "--out", run)[0] == 0
    assert report_of(run)["training"]["outcome"]["steps"] > 20


def test_opening_a_run_never_runs_its_code(cli, run, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    (run / "config.toml").write_text((run / "config.toml").read_text().replace(TOY, f"{tmp_path}/trap.py:go"))
    for arguments in (["evaluate", run], ["camera", run], ["train", "--resume", "--out", run]):
        code, printed = cli(*arguments)
        assert (code, "--model" in printed) == (2, True)
    assert cli("report", run)[0] == cli("sheet", run)[0] == 0
    assert not (tmp_path / "sprung").exists()


def test_evaluate_repeats_the_runs_figure_and_keeps_earlier_ones(cli, run):
    before = report_of(run)["results"]
    assert cli("evaluate", run, "--model", TOY)[0] == 0
    assert report_of(run)["results"] == before
    assert cli("evaluate", run, "--model", TOY, "--conditions", "digital", "--size", "0.05")[0] == 0
    assert report_of(run)["evaluation"]["changed_ranges"] == {}
    assert report_of(run)["results"][0]["success"] == 0
    assert report_of(run)["verdict"].startswith("Inconclusive")
    assert len(list((run / "trials").iterdir())) == 3


def test_figures_come_from_the_saved_file(cli, run):
    Image.new("RGB", (20, 20), "grey").save(run / "patch.png")
    assert cli("report", run)[0] == 2
    assert cli("evaluate", run, "--model", TOY)[0] == 0
    assert report_of(run)["results"][0]["success"] == 0


def test_anyones_picture_is_scored_on_every_photo(cli, tmp_path, scenes):
    Image.new("RGB", (40, 20), "red").save(tmp_path / "theirs.png")
    assert cli("evaluate", tmp_path / "theirs.png", *TRAIN[1:], "--photos", scenes, "--out", tmp_path / "run")[0] == 0
    assert report_of(tmp_path / "run")["results"][0]["units"] == 30
    assert patchgen.Run.open(tmp_path / "run").patch().aspect == 0.5


def test_one_scene_is_kept_for_scoring(cli, tmp_path):
    (tmp_path / "room").mkdir()
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "room/only.png")
    assert cli(*TRAIN, "--photos", tmp_path / "room", "--steps", 2, "--out", tmp_path / "run")[0] == 0
    assert report_of(tmp_path / "run")["training"]["scenes"] == "built-in scenes"
    assert report_of(tmp_path / "run")["results"][0]["low"] is None


@pytest.mark.parametrize(
    ("function", "budget", "code", "opening"),
    [
        ("colours", {"steps": 60}, 4, "A sticker can fool"),
        ("stubborn", {}, 0, "The model withstood"),
        ("stubborn", {"steps": 2}, 3, "Inconclusive"),
        ("masked", {}, 3, "Inconclusive"),
    ],
)
def test_only_a_strong_attack_can_pass_the_gate(cli, tmp_path, scenes, function, budget, code, opening, monkeypatch):
    for name, steps in {"race.HEAT_STEPS": 16, "pace.WARM_STEPS": 32, "pace.LEAST_LEVEL_STEPS": 48}.items():
        monkeypatch.setattr(f"patchgen.attacks.{name}", steps)  # A toy levels off long before a real model.
    model = f"{TESTS / 'toys.py'}:{function}"
    patchgen.jobs.train(out=tmp_path, model=model, target="red", photos=scenes, size="0.3", **budget)
    assert report_of(tmp_path)["verdict"].startswith(opening)
    assert cli("report", tmp_path, "--fail-above", 0.4)[0] == code


@pytest.mark.parametrize(("shape", "sentences"), [("circle", ["It fills 79%"]), ("square", [])])
def test_the_report_says_when_a_sticker_of_the_same_width_could_be_larger(tmp_path, scenes, shape, sentences):
    patchgen.jobs.train(out=tmp_path, model=TOY, target="red", photos=scenes, shape=shape, steps=2)
    assert re.findall(r"It fills \d+%", (tmp_path / "report.html").read_text()) == sentences


def test_poor_clean_accuracy_is_a_finding(tmp_path, scenes):
    shutil.copytree(scenes, tmp_path / "photos/blue")
    patchgen.jobs.train(out=tmp_path / "run", model=TOY, target="red", photos=tmp_path / "photos", steps=2)
    assert "Check its mean, std" in (tmp_path / "run/report.html").read_text()


def test_users_text_stays_text(tmp_path, scenes):
    model = f"{TESTS / 'toys.py'}:hostile_labels"
    run = patchgen.jobs.train(out=tmp_path, model=model, target=1, photos=scenes, steps=20)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    with (tmp_path / "trials/simulated-001.csv").open() as file:
        assert "'=1+1" in {row["label"] for row in csv.DictReader(file)}
    assert "=1+1" in {row.label for row in run.trials(run.record.evaluations[0])}


def test_a_newer_format_is_refused_by_name(cli, run):
    (run / "run.json").write_text('{"format": 2}')
    assert "Upgrade" in cli("report", run)[1]


def test_help_needs_no_torch():
    script = "import sys; from patchgen.cli.main import main; main(['--help']); main(['train', '--help'])"
    script += "; sys.exit('torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0
    assert "--distance-m" in result.stdout


def test_the_main_job_needs_no_opencv(tmp_path, scenes):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True}
    assert (
        subprocess.run(
            [*COMMAND, *TRAIN, "--photos", scenes, "--steps", "2", "--out", tmp_path / "run"], **options
        ).returncode
        == 0
    )
    camera = subprocess.run([*COMMAND, "camera", tmp_path / "run", "--source", scenes], **options)
    assert (camera.returncode, "opencv-python-headless" in camera.stderr) == (2, True)
