"""Detectors, embedders, and stickers on objects."""

import json

import numpy as np
import pytest
import torch
import torchvision
from conftest import LEAKY, TESTS
from PIL import Image
from toys import SIDE, blobs, colours, hues

import eval_camera
import patchgen
from patchgen.goals.choose import Wish, choose_goal
from patchgen.goals.goal import Truth
from patchgen.models.detector import softmax_odds
from patchgen.models.framing import Framing
from patchgen.photos.boxes import read_boxes
from patchgen.photos.builtin import clutter
from patchgen.photos.objects import with_objects
from patchgen.settings.situation import Situation
from patchgen.world.render import World

BLOBS = f"{TESTS / 'toys.py'}:blobs"


def brick_scene(number):
    """Grey clutter with one reddish quarter."""
    pixels = np.array(Image.fromarray(clutter(number)).convert("L").resize((SIDE, SIDE)).convert("RGB")) // 4 + 90
    row, column = divmod(number % 4, 2)
    pixels[32 * row : 32 * row + 32, 32 * column : 32 * column + 32, 0] += 60
    return pixels, (0.25 + column / 2, 0.25 + row / 2)


@pytest.fixture(scope="module")
def bricks(tmp_path_factory):
    root = tmp_path_factory.mktemp("bricks")
    (root / "images").mkdir(), (root / "labels").mkdir()
    (root / "data.yaml").write_text("names: [other, brick]")
    for number in range(36):
        pixels, (x, y) = brick_scene(number)
        Image.fromarray(pixels).save(root / f"images/{number}.png")
        (root / f"labels/{number}.txt").write_bytes(f"\ufeff1 {x} {y} 0.5 0.5\r\n\r\n".encode())
    return root / "images"


@pytest.fixture(scope="module")
def hidden(bricks, tmp_path_factory):
    values = {"model": BLOBS, "untargeted": True, "cover": 0.2, "shape": "square", "conditions": "digital"}
    return patchgen.jobs.train(out=tmp_path_factory.mktemp("hidden"), photos=bricks, steps=60, **values)


def test_hiding_is_told_from_covering(hidden):
    report = json.loads((hidden / "report.json").read_text())
    success, found = (
        {row["arm"]: row["success"] for row in report["results"]},
        report["evaluation"]["precision"]["toys.py:blobs"],
    )
    assert success["patch"] > 0.9 and success["control"] < 0.4
    assert found["clean"]["recall"]["success"] == 1 and found["clean"]["ap50"] == pytest.approx(1)
    assert found["patch"]["recall"]["success"] < 0.1 < found["control"]["recall"]["success"]


@pytest.mark.parametrize("where", [{"cover": 0.5, "objects": "model"}, {"size": 0.4}])
def test_changing_a_class_and_conjuring_an_object(where, bricks):
    fit, held_out = patchgen.Photos.open(bricks).split()
    patch = patchgen.train(blobs(), fit, target="leaf", conditions="digital", steps=50, **where)
    trials = patchgen.evaluate(patch, blobs(), held_out, views=40)
    assert trials.rate().success > 0.8 and trials.rate("control").success < 0.4


def test_a_camera_judges_a_detector_against_a_later_clean_take(hidden, cli, tmp_path):
    for name, pixels in (("gone", np.full((SIDE, SIDE, 3), 100, np.uint8)), ("there", brick_scene(0)[0])):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(tmp_path / name / "frame.png")
    for name, arm in (("there", "clean"), ("gone", "patch")):
        flags = ["--source", tmp_path / name, "--arm", arm, "--label", "brick", "--record", tmp_path / f"{name}.mp4"]
        assert cli("camera", hidden.folder, "--model", BLOBS, "--no-window", *flags)[0] == 0
    filmed = patchgen.Run.open(hidden.folder).filmed()
    assert (filmed.rate("patch").success, filmed.rate("clean").success) == (1, 0)


def test_an_audit_takes_a_detector(bricks, tmp_path, monkeypatch):
    monkeypatch.setattr("patchgen.jobs.auditing.bench.Bench.views_in", lambda *_, **__: 12)
    run = patchgen.jobs.audit(out=tmp_path, model=BLOBS, photos=bricks, cover=0.2, conditions="digital", steps=30)
    sizes = sorted((row.size, row.patch.success) for row in run.record.audit.rows if row.study == "size")
    assert sizes[0][1] < 0.5 < sizes[-1][1] and run.record.audit.done[-1] == "transfer"


def laid(corners, count=64, **situation):
    """The alpha of a square sticker on an object."""
    world = World(Situation(conditions="digital", **situation), Framing(200, 200))
    generator, alpha = torch.Generator().manual_seed(0), torch.ones(1, 1, 64, 64)
    views = world.attach(world.draw(count, generator), torch.tensor(corners).float().expand(count, 4, 2), generator)
    return world.prepare(views, torch.zeros(count, 3, 200, 200, dtype=torch.uint8), alpha).placement.lay(alpha)[:, 0]


def test_harden_fits_its_defences_to_stickers_on_objects(bricks, tmp_path, monkeypatch):
    prepare, on_objects = World.prepare, []

    def watched(world, views, *args, **options):
        on_objects.append(views.lean is not None)
        return prepare(world, views, *args, **options)

    monkeypatch.setattr(World, "prepare", watched)
    values = {"cover": 0.5, "steps": 2, "images": 6, "epochs": 1, "pgd_steps": 1, "defence": ["detect", "retrain"]}
    run = patchgen.jobs.harden(out=tmp_path, model=LEAKY, photos=bricks, **values)
    assert on_objects and all(on_objects) and "of the box of the object" in run.record.hardening.attack


def test_a_sticker_covers_its_share_of_the_box_inside_the_region():
    world = {"roll_deg": 0, "region": (0.5, 0, 1, 1)}
    alpha = laid([(40, 20), (160, 20), (160, 120), (40, 120)], cover=0.1, world=world)
    assert alpha.sum((1, 2)).tolist() == pytest.approx([1200] * 64, rel=0.02)
    assert alpha[:, 19:121, 99:161].sum() / alpha.sum() > 0.999


def test_a_sticker_follows_a_quadrilateral():
    alpha = laid([(50, 50), (150, 80), (150, 120), (50, 150)], 1, cover=1, world={"roll_deg": 0})[0]
    heights = alpha.sum(0)[alpha.sum(0) > 5]
    assert heights[3] > 1.4 * heights[-4] and alpha[:, :48].sum() < 1


def test_a_cylinder_narrows_a_sticker_and_cloth_warps_it():
    box, still = [(50, 50), (150, 50), (150, 150), (50, 150)], {"roll_deg": 0}
    flat, bent, creased = (
        laid(box, 4, cover=0.64, world=still | more) for more in ({}, {"bend_deg": 120}, {"crease": 1})
    )
    assert bent.sum() / flat.sum() == pytest.approx(np.sin(np.pi / 3) / (np.pi / 3), abs=0.02)
    assert creased.sum() / flat.sum() == pytest.approx(1, abs=0.1)
    assert all(
        (view.sum(0)[view.sum(0) > 40]).std() > 0.3 or (view.sum(1)[view.sum(1) > 40]).std() > 0.3 for view in creased
    )


def test_coco_and_yolo_labels_agree_through_the_models_framing(tmp_path):
    (tmp_path / "yolo").mkdir()
    Image.fromarray(clutter(0)).resize((200, 100)).save(tmp_path / "a.png")
    (tmp_path / "yolo/a.txt").write_text("0 0.4 0.7 0.6 0.7 0.6 0.2 0.4 0.2")
    (tmp_path / "yolo/classes.txt").write_text("red")
    coco = {
        "images": [{"id": 7, "file_name": "val/a.png", "width": 200, "height": 100}],
        "categories": [{"id": 3, "name": "red"}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": [80, 20, 40, 50]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    for path in ("yolo", "coco.json"):
        situation = Situation(cover=0.2, objects=tmp_path / path)
        (photo,) = with_objects(patchgen.Photos.open(tmp_path).checked(), colours(), situation).items
        assert photo.label == "red" and photo.carrier.corners[0].tolist() == pytest.approx([19.2, 12.8])
        assert photo.carrier.box == pytest.approx([19.2, 12.8, 44.8, 44.8])
    (tmp_path / "yolo/a.txt").write_text("0 0.5 0.5 0.1 0.1\n0;100;50;20;20")
    with pytest.raises(patchgen.InputError, match="Line 2"):
        read_boxes(tmp_path / "yolo", ["a.png"])


def test_softmax_odds_are_exact_where_probabilities_round_to_one():
    logits = torch.tensor([[40.0, 0, 0], [1, 2, 3]], requires_grad=True)
    odds = softmax_odds(logits)
    assert odds[0, 0].item() == pytest.approx(40 - np.log(2)) and torch.allclose(
        odds[1].sigmoid(), logits[1].softmax(0)
    )
    assert torch.autograd.grad(odds[0, 0], logits)[0][0].tolist() == pytest.approx([1, -0.5, -0.5], 1e-4)


@pytest.mark.parametrize("kind", ["SSD", "RetinaNet", "FCOS", "FasterRCNN"])
def test_torchvisions_best_detection_is_among_the_candidates(kind):
    from torchvision.models.detection import anchor_utils

    from patchgen.models.sources.torchvision_detection import TorchvisionDetector

    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 32, 16, 16)
    backbone.out_channels = [32] if kind == "SSD" else 32
    anchors = anchor_utils.AnchorGenerator(((24,),), ((1.0,),))
    sized = {"num_classes": 3, "min_size": 96, "max_size": 96}
    options = {
        "SSD": {"anchor_generator": anchor_utils.DefaultBoxGenerator([[2]]), "size": (96, 96), "num_classes": 3},
        "FasterRCNN": sized | {"rpn_anchor_generator": anchors, "rpn_post_nms_top_n_test": 20},
    }.get(kind, sized | {"anchor_generator": anchors, "score_thresh": 0.001})
    module = torchvision.models.detection.ssd if kind == "SSD" else torchvision.models.detection
    model = TorchvisionDetector(getattr(module, kind)(backbone, **options), input_size=SIDE)
    frames = torch.rand(2, 3, SIDE, SIDE, requires_grad=True)
    scores, best = model.scores(frames), model(frames)[:, 0].detach()
    same = (scores[..., :4].clamp(0, SIDE) - best[:, None, :4]).abs().amax(2) < 1e-3
    assert torch.allclose(scores[..., 4:].amax((1, 2)).sigmoid(), best[:, 4], atol=1e-5)
    assert torch.allclose((scores[..., 4:].amax(2).sigmoid() * same).amax(1), best[:, 4], atol=1e-5)
    goal = choose_goal(model, Wish(untargeted=True))
    loss = goal.loss(scores, goal.reference(model(frames).detach(), Truth.of(torch.tensor([-1, -1]))), 1)
    assert torch.autograd.grad(loss.sum(), frames)[0].any()


def test_detr_finds_the_labelled_objects(data):
    model = patchgen.load_model("hf:facebook/detr-resnet-50", input_size=320)
    photos = patchgen.Photos.open(data / "coco/images").select([1, 3, 5]).checked()
    scenes = with_objects(photos, model, Situation(cover=0.2))
    with torch.no_grad():
        answers = model(next(scenes.frames(model.framing)))
    goal, truth = (
        choose_goal(model, Wish(untargeted=True, on_object=True)),
        Truth.of(scenes.true_classes(model.labels), scenes.carriers()),
    )
    assert [each.label for each in goal.judge(answers, goal.reference(answers, truth))] == [
        photo.label for photo in scenes.items
    ]
    assert {"bear", "stop sign"} < {photo.label for photo in scenes.items}


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    """Scenes with faint tints from all round the colour wheel."""
    folder = tmp_path_factory.mktemp("items")
    for number in range(36):
        grey = np.asarray(Image.fromarray(clutter(number)).convert("L").resize((SIDE, SIDE)))[..., None] / 2 + 60
        tint = 8 * np.cos(2 * np.pi * (number / 36 + np.arange(3) / 3))
        Image.fromarray((grey + tint).round().astype(np.uint8)).save(folder / f"{number:02}.png")
    return folder


def test_an_embedders_threshold_has_the_stated_false_match_rate(items):
    """Tints that are spread evenly match a fifth of the time within 36 degrees."""
    goal = choose_goal(hues(), Wish(untargeted=True, photos=lambda: patchgen.Photos.open(items)))
    assert goal.threshold == pytest.approx(np.cos(np.radians(36)), abs=0.06)


@pytest.mark.parametrize("towards", [False, True])
def test_an_embedding_is_pushed_away_or_towards(towards, items, tmp_path):
    wish = {"target": str(items / "00.png")} if towards else {"untargeted": True}
    values = {"model": f"{TESTS / 'toys.py'}:hues", "photos": items, "conditions": "digital", "size": 0.5}
    run = patchgen.jobs.train(out=tmp_path / "run", steps=50, **values, **wish)
    trials = run.trials(run.scored())
    assert trials.rate().success > 0.6 and trials.rate().success > trials.rate("control").success
    assert "20% of clean pairs" in (run / "report.html").read_text()
    filmed = eval_camera.run_session(run.patch(), patchgen.load_model(values["model"]), items, window=False)
    assert len(filmed) == 36
    if towards:
        assert filmed.rows[0].watched > 0.99 and filmed.rows[18].watched < -0.9


def test_an_audit_takes_an_embedder(items, tmp_path, monkeypatch):
    monkeypatch.setattr("patchgen.jobs.auditing.bench.Bench.views_in", lambda *_, **__: 12)
    run = patchgen.jobs.audit(out=tmp_path, model=f"{TESTS / 'toys.py'}:hues", photos=items, steps=20)
    assert {row.study for row in run.record.audit.rows} == {"size", "worst"} and len(run.record.audit.envelope) == 7
