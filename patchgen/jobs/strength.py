"""A check on a low result: the same attack, given a far larger patch, ought to succeed."""

from patchgen.attacks.training import Training
from patchgen.evaluation.simulate import Simulation
from patchgen.goals.goal import Goal
from patchgen.jobs.inputs import Scenes
from patchgen.listener import Listener
from patchgen.models.model import Model
from patchgen.patch import load_shape
from patchgen.settings.run import Budget, TrainSettings

SIZE = 0.9
MAX_STEPS = 120
VIEWS = 48


def try_larger_patch(
    model: Model, goal: Goal, scenes: Scenes, settings: TrainSettings, steps: int, listener: Listener
) -> float:
    """The success, on held-out scenes, of a square that nearly fills the frame, or the object."""
    situation = settings.situation.varied({"region": (0, 0, 1, 1)}, **{"cover" if settings.cover else "size": SIZE})
    budget = Budget(steps=min(steps, MAX_STEPS))
    training = Training([model], [goal], scenes.fit, situation=situation, mask=load_shape("square"), budget=budget)
    for progress in training:
        listener.progress("Checking that the attack works with a far larger patch", progress.fraction)
    photos = scenes.held_out.without(training.purpose.seen).sample(VIEWS)
    simulation = Simulation(training.patch(), model, photos, goal, situation, views=VIEWS, control=False)
    return simulation.run().rate().success or 0.0
