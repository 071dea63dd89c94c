"""A transformer's shortcuts: passing only the patch's tokens, and taking the others from the clean scene."""

import pytest
import timm
import torch
from torchvision.models import VisionTransformer

import patchgen
from patchgen.attacks import notes, opponent
from patchgen.attacks.scenes import ScenePool
from patchgen.attacks.standin import standin
from patchgen.attacks.standin.attention import Noting, Recalling
from patchgen.attacks.standin.smoothing import Softness
from patchgen.attacks.training import Training
from patchgen.goals.classifying import Targeted
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

SIDE = 96


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(standin, "quick_dtype", lambda _: torch.float32)


def small(depth=2, *, fused=True, **options):
    net = timm.models.VisionTransformer(SIDE, num_classes=10, embed_dim=32, depth=depth, num_heads=2, **options)
    for block in net.blocks:
        block.attn.fused_attn = fused
    return net


def stirred(net):
    """Weights as they are first set leave attention flat, and the head blank."""
    generator = torch.Generator().manual_seed(0)
    for weight in net.requires_grad_(False).parameters():
        if weight.ndim > 1:
            weight.normal_(0, weight[0].numel() ** -0.5, generator=generator)
        else:
            weight.fill_(float(weight.mean() > 0.5))
    return patchgen.Classifier(net, input_size=SIDE, mean=0.5, std=0.5)


def frames(count=2, seed=0):
    return torch.rand(count, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("net", "takes_notes", "needs_far_tokens"),
    [
        pytest.param(small, True, False, id="class token"),
        pytest.param(lambda: small(reg_tokens=2), True, False, id="registers"),
        pytest.param(lambda: VisionTransformer(SIDE, 16, 2, 2, 32, 64, num_classes=10), True, False, id="torchvision"),
        pytest.param(lambda: small(global_pool="avg"), True, True, id="averaging head"),
        pytest.param(lambda: small(global_pool="map"), True, True, id="attending head"),
        pytest.param(lambda: small(fused=False), False, True, id="attention written out"),
    ],
)
def test_probing_finds_what_each_transformer_can_take(net, takes_notes, needs_far_tokens):
    model = stirred(net())
    found = standin.StandIn(model, frames(1), window=(64, 64))
    assert (found.tokens.count, found.takes_notes, found.needs_far_tokens) == (36, takes_notes, needs_far_tokens)
    assert patchgen.train(model, target=1, steps=3, device="cpu").image.getbbox()


def test_with_one_layer_the_kept_tokens_give_a_patched_frames_logits_and_gradient():
    """A deeper network differs only by what the patch does to the far tokens."""
    model, scenes = stirred(small(1)), frames()
    quick, patches = standin.StandIn(model, scenes, window=(64, 64)), frames(seed=1)[..., :20, :20].requires_grad_()
    quick(scenes, noting := Noting(quick.tokens))
    patched = scenes.clone()
    patched[0, :, 6:26, 38:58], patched[1, :, 70:90, 22:42] = patches
    kept = quick.tokens.keep(torch.tensor([[48.0, 16], [32, 80]]), torch.zeros(2, 36), 4, 0.0)
    recalling = Recalling(kept, noting.notes)
    found, expected = quick(patched, recalling, Softness(), kept), model.scores(patched)
    assert torch.allclose(found, expected, atol=1e-4)
    assert not torch.allclose(found, model.scores(scenes), atol=1e-2)
    gradients = [torch.autograd.grad(each[:, 1].sum(), patches, retain_graph=True)[0] for each in (found, expected)]
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize(
    ("count", "visits"),
    [(6, [range(3), range(6), range(6), range(6)]), (11, [range(3), range(4, 10), range(24, 30), range(8)])],
)
def test_each_open_visit_has_its_own_scenes_notes(count, visits, monkeypatch):
    monkeypatch.setattr(notes, "HELD_BATCHES", 2)
    model = stirred(small())
    pool = ScenePool(model, Targeted(model, 1), patchgen.Photos.builtin().checked().sample(count))
    quick = standin.StandIn(model, pool.examples, window=(64, 64))
    held = notes.SceneNotes(pool, quick, quick.tokens)
    for reached, expected in zip((3, 10, 30, 8), visits, strict=True):
        assert held.open(reached) == expected
        for visit in expected:
            quick(pool.frames(visit % count, 1), noting := Noting(quick.tokens))
            for found, wanted in zip(held.at(torch.tensor([visit])), noting.notes, strict=True):
                assert torch.allclose(found.float(), wanted, rtol=0.01, atol=1e-3)


@pytest.mark.usefixtures("two_lanes")
def test_a_run_resumed_after_its_notes_went_round_equals_an_unbroken_one(monkeypatch):
    monkeypatch.setattr(notes, "HELD_BATCHES", 2)
    monkeypatch.setattr(opponent, "VIEWS_PER_NEW_SCENE", 8)
    model, photos = stirred(small()), patchgen.Photos.builtin().checked().sample(22)
    options = {"situation": Situation(), "mask": load_shape("circle"), "budget": Budget(steps=48)}
    whole, second = (Training([model], [Targeted(model, 1)], photos, **options) for _ in range(2))
    for progress in whole:
        if progress.step == 27:
            second.restore(whole.checkpoint())
    assert len(list(second)) == 21
    assert second.patch().png() == whole.patch().png()
    assert "replayed steps" in whole.outcome().shortcuts


def test_a_new_scene_is_passed_once_for_its_score_and_its_notes():
    model = stirred(small())
    pools = [ScenePool(model, Targeted(model, 1), patchgen.Photos.builtin().checked().sample(10)) for _ in range(2)]
    quick, passed = standin.StandIn(model, pools[0].examples, window=(64, 64)), []
    with quick.tokens.embedding.register_forward_pre_hook(lambda _, args: passed.append(len(args[0]))):
        notes.SceneNotes(pools[0], quick, quick.tokens).open(10)
    assert sum(passed) == 10
    assert torch.equal(pools[0].nearest_to_goal(3, quick), pools[1].nearest_to_goal(3, quick))
