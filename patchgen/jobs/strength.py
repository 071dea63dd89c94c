"""A check on a low result: the same attack, given a far larger patch, ought to succeed."""

from patchgen.attacks.training import Training
from patchgen.evaluation.simulate import Simulation
from patchgen.evaluation.trials import Trials
from patchgen.goals.goal import Goal
from patchgen.jobs.inputs import Scenes
from patchgen.listener import Listener
from patchgen.models.classifier import Classifier
from patchgen.patch import load_shape
from patchgen.settings.run import Budget, TrainSettings

SIZE = 0.9
MAX_STEPS = 120
VIEWS = 48


def try_larger_patch(
    model: Classifier, goal: Goal, scenes: Scenes, settings: TrainSettings, steps: int, listener: Listener
) -> float:
    """The success, on held-out scenes, of a square that nearly fills the frame."""
    world = {key: value for key, value in settings.world.items() if key != "region"}
    situation = settings.situation.model_copy(update={"size": (SIZE, SIZE), "distance_m": None, "world": world})
    budget = Budget(steps=min(steps, MAX_STEPS))
    training = Training([model], [goal], scenes.fit, situation=situation, mask=load_shape("square"), budget=budget)
    for progress in training:
        listener.progress("Checking that the attack works with a far larger patch", progress.fraction)
    photos = scenes.held_out.without(training.purpose.seen).sample(VIEWS)
    simulation = Simulation(training.patch(), model, photos, goal, situation, views=VIEWS)
    return Trials(row for scored in simulation for row in scored.trials).rate().success or 0.0
