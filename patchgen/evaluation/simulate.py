"""Scoring a patch in simulation: its 8-bit pixels, unseen scenes, whole frames and the untouched model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.evaluation.control import control_for
from patchgen.evaluation.judging import judge, scene_columns
from patchgen.evaluation.trials import Arm, Trial, Trials
from patchgen.goals.goal import Goal, Truth
from patchgen.models.model import Model
from patchgen.patch import Patch
from patchgen.photos.objects import with_objects
from patchgen.photos.photo import Photo
from patchgen.photos.photos import Photos
from patchgen.settings.situation import Situation
from patchgen.world.render import World
from patchgen.world.views import Stream, Views, seeded

LEAST_VIEWS = 200
"""With fewer scenes than this, each is shown several times. The interval still runs over scenes."""
VIEWS_PER_DRAW = 8
"""A CPU scores one draw at a time. An accelerator scores several, and so still sees the same views."""


@dataclass(frozen=True)
class Scored:
    """A batch of views: the rows of every arm, and the frames of the patch arm, whose rows come first."""

    trials: list[Trial]
    frames: Tensor
    answers: dict[Arm, Tensor]
    shown: list[tuple[Photo, str]]
    """Each view's scene and unit."""


def unseen(photos: Photos, seen: Iterable[str]) -> Photos:
    """The scenes that are nothing like the training scenes with these fingerprints."""
    left = photos.without(seen)
    if not left:
        raise InputError(f"Every scene in {photos.source} is a training scene, or is like one. Score on other photos.")
    return left


class Simulation:
    """Iterate over it to run it. Every view is shown three times: with the patch, with the control, and clean."""

    def __init__(
        self,
        patch: Patch,
        model: Model,
        photos: Photos,
        goal: Goal,
        situation: Situation,
        *,
        seed: int = 0,
        views: int = LEAST_VIEWS,
        card: Patch | None = None,
        control: bool = True,
    ) -> None:
        """With `card`, a picture of the patch on its test card, each view is shown a fourth time with that."""
        fresh = unseen(photos, patch.purpose.seen if patch.purpose else ())
        self.photos, self.left_out = with_objects(fresh, model, situation), len(photos) - len(fresh)
        self.model, self._goal, self._seed = model, goal, seed
        self.world = World(situation, model.framing, patch.aspect, model.device)
        self._stickers: dict[Arm, tuple[Tensor, Tensor]] = {"patch": self.world.sticker(patch.image)}
        if control:
            self._stickers["control"] = self.world.sticker(control_for(patch).image)
        self._card = None
        if card:
            mounted = self.world.with_aspect(card.aspect)
            self._card = mounted, mounted.sticker(card.image), card.size_mm / patch.size_mm
        self._repeats = math.ceil(views / len(self.photos))
        self.view_count = self._repeats * len(self.photos)

    def __iter__(self) -> Iterator[Scored]:
        photos, generator, start = self.photos, seeded(Stream.EVALUATION, self._seed), 0
        units, carriers, enrolled = photos.units(), photos.carriers(), self._enrolled()
        truth = Truth.of(photos.true_classes(self.model.labels), carriers)
        draws = 1 if self.model.device.type == "cpu" else max(1, self.model.batch_size // VIEWS_PER_DRAW)

        def draw(rows: Tensor) -> Views:
            views = self.world.draw(len(rows), generator)
            return self.world.attach(views, None if carriers is None else carriers[rows], generator)

        for scenes in photos.frames(self.model.framing):
            for chosen in torch.arange(len(scenes)).repeat_interleave(self._repeats).split(draws * VIEWS_PER_DRAW):
                rows = start + chosen
                views = Views.joined([draw(some) for some in rows.split(VIEWS_PER_DRAW)])
                shown = [(photos.items[row], units[row]) for row in rows.tolist()]
                own = None if enrolled is None else enrolled[rows]
                yield self._score(views, self._expose(views, scenes[chosen]), shown, truth.at(rows), own)
            start += len(scenes)

    def run(self) -> Trials:
        return Trials(row for scored in self for row in scored.trials)

    @torch.no_grad()
    def _enrolled(self) -> Tensor | None:
        if not self._goal.enrols:
            return None
        return torch.cat(list(map(self.model, self.photos.mates().frames(self.model.framing))))

    @torch.no_grad()
    def _expose(self, views: Views, scenes: Tensor) -> dict[Arm, Tensor]:
        world, scenes = self.world, scenes.to(self.world.device)
        shots = world.prepare(views, scenes, self._stickers["patch"][1])
        frames = {arm: world.expose(shots, *sticker) for arm, sticker in self._stickers.items()}
        frames["clean"] = world.expose_clean(shots)
        if self._card:
            mounted, (colours, alpha), growth = self._card
            shots = mounted.prepare(replace(views, width_px=views.width_px * growth), scenes, alpha)
            frames["card"] = mounted.expose(shots, colours, alpha)
        return frames

    @torch.no_grad()
    def _score(
        self,
        views: Views,
        frames: dict[Arm, Tensor],
        shown: list[tuple[Photo, str]],
        truth: Truth,
        enrolled: Tensor | None,
    ) -> Scored:
        model, goal = self.model, self._goal
        answers = {arm: model(pictures).cpu() for arm, pictures in frames.items()}
        if not all(each.isfinite().all() for each in answers.values()):
            raise InputError(f"{model.name} gives scores that are not finite. Check its weights, mean and std.")
        reference = goal.reference(answers["clean"] if enrolled is None else enrolled, truth)
        names, units = [photo.name for photo, _ in shown], [unit for _, unit in shown]
        scenes = scene_columns(goal, answers["clean"], reference, truth.classes, names, units)
        shared = [scene | pose for scene, pose in zip(scenes, self._poses(views), strict=True)]
        trials = [
            Trial(source="simulated", arm=arm, **answer, **view)
            for arm, pictures in frames.items()
            for answer, view in zip(
                judge(model, goal, answers[arm], reference, model.alarms(pictures)), shared, strict=True
            )
        ]
        return Scored(trials, frames["patch"], answers, shown)

    def _poses(self, views: Views) -> list[dict[str, Any]]:
        optics = self.world.optics
        columns = {
            "size": views.width_px / optics.side,
            "distance_m": optics.distance_at(1) / views.width_px,
            "tilt_deg": views.tilt_deg,
            "roll_deg": views.roll_deg,
            "x": views.centre_px[:, 0] / optics.width,
            "y": views.centre_px[:, 1] / optics.height,
            "light_stops": views.exposure_stops + views.sticker_light_stops,
            "defocus_px": views.defocus_px,
        }
        if optics.cover:  # There its width follows the object's, and says nothing of distance.
            del columns["distance_m"]
        return [dict(zip(columns, row, strict=True)) for row in torch.stack(list(columns.values()), 1).tolist()]
