import json
import shutil

import numpy as np
import pytest
from conftest import TESTS, TOY
from PIL import Image

import patchgen
from patchgen.evaluation.intervals import paired_difference
from patchgen.listener import Listener
from patchgen.photos.builtin import clutter

TOYS = TESTS / "toys.py"


@pytest.fixture(scope="module")
def tinted(tmp_path_factory):
    """Class folders that the toy colour model gets right."""
    folder = tmp_path_factory.mktemp("tinted")
    for number in range(48):
        name, tint = [("grey", (0, 0, 0)), ("red", (22, 0, 0)), ("blue", (0, 0, 22))][number % 3]
        grey = np.asarray(Image.fromarray(clutter(number)).convert("L").resize((72, 72)))[..., None] * 0.8
        (folder / name).mkdir(exist_ok=True)
        Image.fromarray((grey + tint).astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


class StopsIn(Listener):
    def __init__(self, task):
        self._task, self._now = task, ""

    def progress(self, task, fraction, detail=""):
        self._now = task

    @property
    def stop_wanted(self):
        return self._task in self._now


@pytest.fixture(scope="module")
def audited(tinted, tmp_path_factory):
    """Stopped part way, and resumed."""
    out, models = tmp_path_factory.mktemp("audit") / "run", {"model": TOY, "transfer": f"{TOYS}:stubborn"}
    values = {"photos": tinted, "conditions": "digital", "distance_m": (0.35, 0.45), "targets": ["green"], "steps": 40}
    stopped = patchgen.jobs.audit(out=out, listener=StopsIn("times as wide"), **models, **values)
    assert "envelope" in stopped.record.audit.done and "sizes" not in stopped.record.audit.done
    assert any("Not done: sizes" in doubt for doubt in patchgen.jobs.report(out).findings[0].doubts)
    digest = stopped.patch().digest
    run = patchgen.jobs.audit(out=out, resume=True, **models)
    assert run.patch().digest == digest
    return run


def test_an_audit_finds_the_smallest_patch_in_millimetres(audited):
    audit = json.loads((audited / "report.json").read_text())["audit"]
    sizes = sorted((row["size_mm"], row["patch"]["success"]) for row in audit["rows"] if row["study"] == "size")
    smallest = audit["smallest"]["toys.py:colours"]["size_mm"]
    assert len(sizes) >= 5 and sizes[0][1] < 0.3 and sizes[-1][1] > 0.8
    assert max(size for size, _ in sizes if size < smallest) > smallest / 1.3
    assert audit["accuracy"]["toys.py:colours"]["success"] == 1


def test_an_audit_has_every_study(audited):
    audit, page = audited.record.audit, (audited / "report.html").read_text()
    assert {row.study for row in audit.rows} == {"size", "target", "worst", "class", "transfer"}
    assert {sweep.column for sweep in audit.envelope} >= {"distance_m", "tilt_deg", "light_stops", "defocus_px", "x"}
    assert page.index("Clean accuracy") < page.index("<h1>")
    left_out = {(row.name, row.model): row.left_out for row in audit.rows if row.study == "transfer"}
    assert len(left_out) == 4 and all(marked == (source != victim) for (source, victim), marked in left_out.items())


def test_the_worst_case_is_measured_on_scenes_that_did_not_choose_it(audited):
    measured = {row.scene for row in patchgen.Trials.load(audited.trials_path("worst-0"))}
    everything = {row.scene for row in audited.trials(audited.scored())}
    assert measured < everything and len(measured) == len(everything) // 2


def test_other_commands_take_an_audit(audited, cli, tmp_path):
    run = shutil.copytree(audited.folder, tmp_path / "run")
    assert cli("sheet", run, "--paper", "letter")[0] == 0
    assert cli("report", run, "--fail-above", 0.2)[0] == 4
    assert "patchgen audit --resume" in cli("train", "--resume", "--out", run)[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--channels", "bgr"], "label order"), (["--std", 50], "--mean 0 --std 1")],
)
def test_poor_clean_accuracy_stops_an_audit_with_the_cause(flags, cause, cli, tinted, tmp_path):
    code, text = cli("audit", "--model", TOY, "--photos", tinted, "--out", tmp_path / "run", *flags)
    assert code == 2 and cause in text
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("model", "steps"), [("masked", 12), ("rounded", 12), ("stubborn", 2)])
def test_a_failed_attack_is_inconclusive(model, steps, cli, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("patchgen.jobs.auditing.bench.Bench.views_in", lambda *_, **__: 10)
    flags = ["--model", f"{TOYS}:{model}", "--target", "red", "--steps", steps, "--conditions", "digital"]
    code, text = cli("audit", *flags, "--photos", scenes, "--out", tmp_path)
    assert code == 0 and "Inconclusive" in text and "withstood" not in text
    assert cli("report", tmp_path, "--fail-above", 0.9)[0] == 3


def test_two_versions_are_compared_on_the_same_views(cli, run, scenes, tmp_path):
    sturdy = tmp_path / "sturdy"
    patchgen.jobs.train(out=sturdy, model=f"{TOYS}:stubborn", target="red", photos=scenes, steps=20)
    assert cli("report", sturdy, run, "--fail-worse-by", 0.1)[0] == 4
    code, text = cli("report", run, sturdy, "--fail-worse-by", 0.1)
    assert code == 3 and "levelled off" in text
    patchgen.jobs.evaluate(sturdy, model=f"{TOYS}:stubborn", seed=5)
    code, text = cli("report", run, sturdy, "--fail-worse-by", 0.1)
    assert code == 2 and "differ in seed" in text


@pytest.mark.parametrize(("first", "second"), [(0.02, 0.02), (0.3, 0.5), (0.9, 0.99)])
def test_the_interval_of_a_difference_covers_it(first, second):
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        ease = np.repeat(random.random(30), 4)
        luck = np.where(random.random((2, 120)) < 0.7, ease, random.random((2, 120)))
        _, low, high = paired_difference(list(zip(np.arange(120) // 4, luck[0] < first, luck[1] < second, strict=True)))
        covered += low <= second - first <= high
    assert covered >= 0.93 * 200


def test_class_folders_name_a_model_with_no_labels(tinted, tmp_path):
    (tmp_path / "bare.py").write_text(
        "import patchgen, torch\n"
        "def load():\n"
        "    net = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Conv2d(3, 3, 1))\n"
        "    return patchgen.Classifier(net, input_size=32)\n"
    )
    run = patchgen.jobs.train(
        out=tmp_path / "run", model=f"{tmp_path}/bare.py:load", photos=tinted, target="red", steps=1
    )
    assert run.settings().labels == ("blue", "grey", "red")


@pytest.mark.parametrize("command", [["audit", "--steps", 8], ["perturb", "--epsilon", 0.3]])
def test_hostile_labels_stay_text(command, cli, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("patchgen.jobs.auditing.bench.Bench.views_in", lambda *_, **__: 8)
    assert cli(*command, "--model", f"{TOYS}:hostile_labels", "--photos", scenes, "--out", tmp_path)[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "=1+1" in page
    assert all(",=1+1" not in path.read_text() for path in tmp_path.glob("trials/*.csv"))
