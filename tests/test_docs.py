"""The manual's examples run."""

import re

import pytest
import torch
from conftest import TESTS
from toys import SIDE, Blobs, blobs, colours

import patchgen
from patchgen.defences.choose import DEFENCES
from patchgen.goals.choose import GOALS


def examples(page):
    return re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("code", examples("extending.md"), ids=["defence", "goal", "kind"])
def test_an_extension_works(code, scenes, monkeypatch):
    monkeypatch.setitem(DEFENCES, "fade", None)
    for kind in ("classifier", "gauge"):
        monkeypatch.setitem(GOALS, kind, GOALS.get(kind))
    exec(code, names := {})
    trials = names["try_it"](colours(), *patchgen.Photos.open(scenes).split())
    assert trials.rate().success > 0.6 > trials.rate("control").success


def test_the_yolo_adapter():
    class WithObjectness(Blobs):
        def forward(self, x):
            rows = super().forward(x).mT
            return (torch.cat([rows[..., :4], torch.ones_like(rows[..., :1]), rows[..., 4:]], 2),)

    exec(examples("objects.md")[0], names := {})
    frames = torch.zeros(1, 3, SIDE, SIDE)
    frames[:, 0, :32, 32:] = 1
    model = names["wrap"](WithObjectness(), ["brick", "leaf"], SIDE)
    (found,) = model.sighted(model(frames)[0])
    assert (found.label, found.box) == ("brick", (32, 0, 64, 32))
    assert torch.equal(model(frames), blobs()(frames))


def test_links_between_pages_lead_somewhere():
    for page in [TESTS.parent / "README.md", *(TESTS.parent / "docs").glob("*.md")]:
        for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if heading else []
            assert not heading or heading in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
