"""`released/` holds a run folder as 0.1.0 wrote it, less the files that are only views of the rest."""

import json
import shutil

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


def test_it_resumes(old):
    run = patchgen.jobs.train(out=old, resume=True, model=f"{old}/../../toys.py:colours", steps=50)
    assert run.record.training.outcome.steps == 50 and run.record.training.outcome.curve[0].step == 8
    assert len(run.record.evaluations) == 2 and len(run.record.sessions) == 1
