"""Racing several starts.

The first hundred steps decide which hill a patch climbs, and on modern models most hills are low. No one way to open
finds the high ones for every model and class. So, where the budget allows, several openings run a heat each, the last
steps of every heat are taken on the same views, and the best goes on.
"""

from dataclasses import dataclass, replace

from patchgen.attacks.opponent import STEPS_PER_DRAW
from patchgen.attacks.schedule import ZOOM, Stage, Temper, stage_at
from patchgen.attacks.standin.smoothing import Softness

HEAT_STEPS = 128
OPENING_SHARE = 0.75
BUDGET_SHARE = 0.33
MAX_HEATS = 16
OPEN_BUDGET_HEATS = 4
HOPE = 0.3


@dataclass(frozen=True)
class Opening:
    from_photo: bool = False
    """Start from the scene that is nearest to the goal, not from grey."""
    close_up: bool = False
    """Hold the pose still at first, which lets fine features form before they must survive every view."""
    hopeful: bool = False
    """Ask for the goal's own units even while they are off."""
    zoomed: bool = False
    """Show it enlarged at first, nearer the size at which the model learnt its classes, and shrink it gradually."""
    eager: bool = False
    """Hide the rest of the scene, see past dead units and seek attention, so that a faint signal is heard."""
    rivals: bool = True


OPENINGS = (
    Opening(),
    Opening(hopeful=True),
    Opening(zoomed=True),
    Opening(zoomed=True, close_up=True, eager=True, rivals=False),
    Opening(zoomed=True, hopeful=True),
    Opening(from_photo=True, eager=True),
    Opening(rivals=False),
)


def opening_of(heat: int) -> Opening:
    return OPENINGS[heat % len(OPENINGS)]


def photo_rank(heat: int) -> int | None:
    """Which of the best scenes this heat starts from, if any."""
    return sum(opening_of(earlier).from_photo for earlier in range(heat)) if opening_of(heat).from_photo else None


def heat_stage(heat: int, step: int, temper: Temper) -> Stage:
    stage, opening, opening_steps = stage_at(0, step, temper), opening_of(heat), OPENING_SHARE * HEAT_STEPS
    if step >= opening_steps:
        return stage
    fading = 1 - step / opening_steps
    return replace(
        stage,
        rivalry=stage.rivalry if opening.rivals else 0.0,
        lure=stage.lure * opening.rivals,
        attention=2.5 * stage.attention * opening.eager,
        softness=Softness(curves=opening.eager, hope=HOPE * fading if opening.hopeful else None),
        context=not opening.eager,
        variety=(step // STEPS_PER_DRAW + 0.5) * STEPS_PER_DRAW / opening_steps if opening.close_up else 1.0,
        zoom=1 + opening.zoomed * (ZOOM - 1) * fading,
    )


def judged_steps() -> float:
    """How many of a heat's last steps decide its place."""
    return (1 - OPENING_SHARE) * HEAT_STEPS


def has_room(heats: int, fraction: float | None) -> bool:
    """Whether to run another heat, when `heats` of them have used `fraction` of the budget."""
    if fraction is None:
        return heats < OPEN_BUDGET_HEATS
    return heats < MAX_HEATS and fraction * (heats + 1) / heats <= BUDGET_SHARE
