import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from toys import colours

import patchgen
from patchgen.evaluation.control import control_for
from patchgen.evaluation.intervals import rate_of

RED = patchgen.Patch(Image.new("RGBA", (32, 32), "red"))


def test_independent_views_get_the_exact_binomial_interval():
    rate, exact = rate_of((n, n < 7) for n in range(40)), binomtest(7, 40).proportion_ci()
    assert (rate.low, rate.high) == pytest.approx((exact.low, exact.high))


def test_frames_of_one_take_buy_no_confidence():
    assert rate_of(("take", True) for _ in range(500)).low is None
    assert rate_of((n % 3, True) for n in range(900)).low == pytest.approx(0.025 ** (1 / 3))
    assert rate_of([]).success is None


@pytest.mark.parametrize("truth", [0.02, 0.3, 0.9, 0.99])
@pytest.mark.parametrize(("units", "views", "correlation"), [(60, 1, 0.5), (30, 6, 0.3), (6, 30, 0.1), (6, 30, 0.8)])
def test_intervals_cover_the_truth(truth, units, views, correlation):
    random, spread = np.random.default_rng(0), 1 / correlation - 1
    covered = []
    for _ in range(400):
        wins = random.binomial(views, random.beta(truth * spread, (1 - truth) * spread, units))
        rate = rate_of((unit, view < won) for unit, won in enumerate(wins.tolist()) for view in range(views))
        covered.append(rate.low <= truth <= rate.high)
    assert np.mean(covered) >= 0.93


def test_all_arms_share_their_views(scenes):
    trials = patchgen.evaluate(RED, colours(), patchgen.Photos.open(scenes), target="red", views=60)
    poses = [
        [(r.scene, r.x, r.size, r.tilt_deg) for r in trials.where(arm=arm)] for arm in ("patch", "control", "clean")
    ]
    assert poses[0] == poses[1] == poses[2]
    assert (trials.rate().count, trials.rate().units) == (60, 30)
    assert trials.rate("patch").success > 0.9 > 0.1 > trials.rate("control").success


def test_the_control_covers_what_the_patch_covers(run):
    patch = patchgen.Run.open(run).patch()
    assert np.array_equal(np.asarray(control_for(patch).image)[..., 3], np.asarray(patch.image)[..., 3])


def test_scenes_that_already_meet_the_goal_do_not_count(tmp_path):
    for name, colour in (("grey/a.png", "grey"), ("grey/wrong.png", "blue"), ("red/b.png", "red")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (64, 64), colour).save(tmp_path / name)

    def counted(**goal):
        trials = patchgen.evaluate(
            RED, colours(), patchgen.Photos.open(tmp_path), conditions="digital", views=3, **goal
        )
        return {row.scene for row in trials.where(eligible=True)}

    assert counted(target="red") == {"grey/a.png", "grey/wrong.png"}
    assert counted(untargeted=True) == {"grey/a.png", "red/b.png"}


def test_training_photos_are_left_out_of_a_later_evaluation(run, scenes):
    patch, photos = patchgen.Run.open(run).patch(), patchgen.Photos.open(scenes)
    fit, held_out = photos.split()
    assert {row.scene for row in patchgen.evaluate(patch, colours(), photos)} == {
        photo.name for photo in held_out.items
    }
    with pytest.raises(patchgen.InputError, match="training scene"):
        patchgen.evaluate(patch, colours(), fit)


def test_a_published_patch_works_digitally(data):
    patch = patchgen.Patch.load(data / "patches/uva/953_pineapple_64.png")
    model, photos = patchgen.load_model("timm:resnet34.tv_in1k"), patchgen.Photos.open(data / "photos/val").sample(24)
    options = {"conditions": "digital", "size": 64 / 224, "world": {"roll_deg": 0}}
    trials = patchgen.evaluate(patch, model, photos, target="pineapple", views=24, **options)
    assert trials.rate().success > 0.7
    assert trials.accuracy().success > 0.7
