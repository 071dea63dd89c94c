"""Recorded steps give what the real ones give, or are not used."""

import numpy as np
import pytest
import timm
import torch

import patchgen
from patchgen.attacks import race
from patchgen.attacks.replay import replay
from patchgen.attacks.replay.replay import Replay
from patchgen.attacks.replay.tape import Tape
from patchgen.attacks.training import Training
from patchgen.goals.choose import Wish, choose_goal
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation

STEPS = replay.PLAIN_STEPS + 6


def repeated(function, form=lambda step: 0, steps=STEPS):
    """For each step, the gradient through a `Replay` and the true one; and the steps at which Python ran."""
    player, generator, pairs, ran = Replay(), torch.Generator().manual_seed(0), [], []
    for step in range(steps):
        x = torch.randn(4, 6, generator=generator).requires_grad_()

        def work(x=x, step=step):
            ran.append(step)
            return torch.autograd.grad(function(x, step).square().sum(), x)

        pairs.append((player(form(step), work, [x])[0], torch.autograd.grad(function(x, step).square().sum(), x)[0]))
    return pairs, ran


def with_views_and_writes(x, _):
    y = (2 * x).view(2, 12).T
    y[::2].relu_()
    left, right = y.unbind(1)
    return torch.stack([left, right.flip(0)]).max(0).values + x.flatten()[:12]


def test_a_replay_is_exact_and_runs_no_python():
    pairs, ran = repeated(with_views_and_writes)
    assert all(torch.equal(*pair) for pair in pairs)
    assert ran == list(range(replay.PLAIN_STEPS + 2))


def read_again_through_a_view(x, _):
    y = x + 1
    row = y[0]
    return y.neg() + row


def read_again_after_a_write(x, _):
    y = x + 1
    row = y.add_(1)[0]
    return y.neg() + row


def beside_its_own_transpose(x, _):
    y = x[:, :4] + 1
    return y + y.T


def read_again_as_a_piece(x, _):
    y = x + 1
    return y.unsafe_split(4)[0].neg() + y


@pytest.mark.parametrize(
    "function",
    [
        read_again_through_a_view,
        read_again_after_a_write,
        beside_its_own_transpose,
        read_again_as_a_piece,
        lambda x, _: (x + 1).t_().T * x,
        lambda x, _: (x[0] + 1) + x,
        lambda x, _: (x > 0) * x,
    ],
)
def test_a_replay_writes_only_over_what_is_spent_and_fits(function):
    pairs, ran = repeated(function)
    assert all(torch.equal(*pair) for pair in pairs)
    assert ran == list(range(replay.PLAIN_STEPS + 2))


def test_a_replay_reuses_its_own_memory_and_leaves_its_inputs_alone():
    first, second = torch.arange(12.0).view(2, 2, 3)
    tape = Tape(lambda: [((first.T + 1) * 2 - 3).neg()], [first])
    with torch.profiler.profile() as profile:
        (result,) = tape([second])
    assert result.tolist() == [[-11, -17], [-13, -19], [-15, -21]]
    assert second.tolist() == [[6, 7, 8], [9, 10, 11]]
    assert {"aten::add", "aten::mul_", "aten::sub_", "aten::neg_"} <= {event.name for event in profile.events()}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: 2 * x if x.sum() > 0 else x,
        lambda x, _: x[x > 0],
        lambda x, _: x * torch.from_numpy(np.sign(x.detach().numpy()) + 2),
        lambda x, step: x * (step + 1) ** 2,
    ],
    ids=["a branch", "a mask", "a trip through NumPy", "hidden state"],
)
def test_work_that_a_recording_would_get_wrong_just_runs(function):
    pairs, ran = repeated(function)
    assert all(torch.equal(*pair) for pair in pairs)
    assert ran == list(range(STEPS))


def test_work_that_draws_chance_just_runs():
    assert repeated(lambda x, _: x + 1e-6 * torch.randn_like(x))[1] == list(range(STEPS))


@pytest.mark.parametrize(("change", "plain"), [(STEPS, replay.PLAIN_STEPS), (replay.PROVING_STEPS, 1)])
def test_a_new_form_waits_to_be_recorded_only_in_a_young_run(change, plain):
    pairs, ran = repeated(with_views_and_writes, lambda step: step < change, change + STEPS)
    assert all(torch.equal(*pair) for pair in pairs)
    assert [step - change for step in ran if step >= change] == list(range(plain + 2))


def test_a_new_form_drops_the_recording():
    pairs, _ = repeated(lambda x, step: x.sin() if step < STEPS - 2 else x.cos(), lambda step: step < STEPS - 2)
    assert all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet", "test_vit"])
@pytest.mark.usefixtures("two_lanes")
def test_replayed_training_follows_every_change_in_the_schedule(name, scenes, monkeypatch):
    monkeypatch.setattr(race, "OPENINGS", (race.Opening(), race.Opening(hopeful=True, eager=True)))
    monkeypatch.setattr(race, "HEAT_STEPS", 8)
    monkeypatch.setattr(race, "MAX_HEATS", 2)
    model = patchgen.Classifier(timm.create_model(name), input_size=160)
    runs = []
    for plain_steps in (1, 1000):
        monkeypatch.setattr(replay, "PLAIN_STEPS", plain_steps)
        situation, photos = Situation(size=(0.2, 0.25)), patchgen.Photos.open(scenes)
        goal, mask = choose_goal(model, Wish(1)), load_shape("circle")
        runs.append(Training([model], [goal], photos, situation=situation, mask=mask, budget=Budget(steps=50)))
        list(runs[-1])
    assert ["replayed steps" in run.outcome().shortcuts for run in runs] == [True, False]
    assert runs[0].patch().image.tobytes() == runs[1].patch().image.tobytes()
