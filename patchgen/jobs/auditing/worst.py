"""The worst case: an attacker picks the place and the pose. They are picked on some scenes and measured on others."""

import itertools
from dataclasses import dataclass, replace

from patchgen.goals.goal import Goal
from patchgen.jobs.auditing.bench import Bench, row_of
from patchgen.models.model import Model
from patchgen.settings.situation import Situation

CHOOSING_SHARE = 0.7
_ACROSS, _DOWN = (" left", "", " right"), ("top", "middle", "bottom")


@dataclass(frozen=True)
class Pose:
    column: int
    row: int
    is_near: bool
    roll_deg: float
    tilt_deg: float

    def __str__(self) -> str:
        return (
            f"at the {_DOWN[self.row]}{_ACROSS[self.column]}, at its {'largest' if self.is_near else 'smallest'}, "
            f"rolled {self.roll_deg:.0f} and tilted {self.tilt_deg:.0f} degrees"
        )


def pose(bench: Bench, seconds: float) -> None:
    victims = list(bench.job.victims)
    for number, (model, goal) in enumerate(victims):
        if not bench.rows("worst", model=model.name):
            worst_pose(bench, f"worst-{number}", None, (model, goal), seconds / len(victims))


def worst_pose(bench: Bench, stem: str, picture: str | None, victim: tuple[Model, Goal], seconds: float) -> None:
    """First the place, and then the pose at that place. Scenes that all form one group cannot be halved."""
    if not bench.measuring:
        return
    patch, ranges = bench.saved(picture), bench.situation.ranges
    first = Pose(1, 1, True, sum(ranges.roll_deg) / 2, ranges.tilt_deg[0])
    places = [replace(first, column=column, row=row) for column, row in itertools.product((1, 0, 2), repeat=2)]
    views = bench.views_in(CHOOSING_SHARE * seconds, 2 * (len(places) + 4), 100)
    tried: dict[Pose, float] = {}

    def best_of(poses: list[Pose]) -> Pose:
        for each in (each for each in poses if each not in tried):
            held = _held(bench, each, victim[0])
            trials = bench.score(None, patch, victim, held, views, photos=bench.choosing, control=False)
            tried[each] = trials.rate().success or 0
        return max(tried, key=tried.__getitem__)

    place = best_of(places)
    turns = [replace(place, roll_deg=(first.roll_deg + end) / 2) for end in ranges.roll_deg]
    best = best_of([*turns, replace(place, tilt_deg=sum(ranges.tilt_deg) / 2), replace(place, is_near=False)])
    views = bench.views_in((1 - CHOOSING_SHARE) * seconds, 3)
    trials = bench.score(stem, patch, victim, _held(bench, best, victim[0]), views, photos=bench.measuring)
    bench.add(row_of("worst", str(best), trials, goal=victim[1].words, picture=picture))


def _held(bench: Bench, pose: Pose, model: Model) -> Situation:
    """The audit's situation with the pose held still. Print, light and camera still vary."""
    optics, mask, region = bench.job.optics_of(model), bench.job.mask, bench.situation.ranges.region
    if optics.cover:
        cover = optics.cover[pose.is_near]
        size, extent = {"cover": (cover, cover)}, [1.5 * cover**0.5] * 2
    else:
        width_px, tall = optics.width_px[pose.is_near], optics.stretch * mask.height / mask.width
        size = {"size": (optics.size[pose.is_near],) * 2}
        extent = [(width_px + 2) / optics.width, (width_px + 2) * tall / optics.height]
    spare = [max(0, region[axis + 2] - region[axis] - extent[axis]) for axis in (0, 1)]
    steps = (pose.column / 2, pose.row / 2)
    near = [region[axis] + spare[axis] * steps[axis] for axis in (0, 1)]
    far = [region[axis + 2] - spare[axis] * (1 - steps[axis]) for axis in (0, 1)]
    return bench.situation.varied({"region": near + far, "roll_deg": pose.roll_deg, "tilt_deg": pose.tilt_deg}, **size)
