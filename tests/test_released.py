"""`released/` holds a run folder as 0.1.0 wrote it, less the files that are only views of the rest."""

import json
import shutil

import numpy as np
import pytest
from conftest import TESTS

import patchgen


@pytest.fixture
def old(tmp_path):
    shutil.copy(TESTS / "toys.py", tmp_path)
    return shutil.copytree(TESTS / "released" / "format-1", tmp_path / "runs" / "old")


def test_its_report_has_the_same_results(old):
    expected = json.loads((old / "results.json").read_text())
    assert {row["source"] for row in expected} == {"simulated", "camera"}
    assert patchgen.jobs.report(old).data()["results"] == expected


def test_its_checkpoint_paints_the_same_patch(old):
    before = patchgen.Run.open(old).patch().image.resize((38, 38))
    run = patchgen.jobs.train(out=old, resume=True, model=f"{old}/../../toys.py:colours")
    after = run.patch().image
    assert run.record.training.outcome.steps == 40
    assert np.abs(np.float32(after.resize((38, 38))) - np.float32(before)).mean() < 2


def test_it_resumes(old):
    run = patchgen.jobs.train(out=old, resume=True, model=f"{old}/../../toys.py:colours", steps=50)
    assert run.record.training.outcome.steps == 50 and run.record.training.outcome.curve[0].step == 8
    assert len(run.record.evaluations) == 2 and len(run.record.sessions) == 1
