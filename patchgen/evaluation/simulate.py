"""Scoring a patch in simulation: its 8-bit pixels, unseen scenes, whole frames and the untouched model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.evaluation.control import control_for
from patchgen.evaluation.judging import judge
from patchgen.evaluation.trials import ARMS, Trial
from patchgen.goals.goal import Goal
from patchgen.models.classifier import Classifier
from patchgen.patch import Patch
from patchgen.photos.photos import UNKNOWN, Photos
from patchgen.settings.situation import Situation
from patchgen.world.render import World
from patchgen.world.views import Stream, Views, seeded

LEAST_VIEWS = 200
"""With fewer scenes than this, each is shown several times. The interval still runs over scenes."""
BATCH = 8


@dataclass(frozen=True)
class Scored:
    """A batch of views: the rows of every arm, and the frames of the patch arm, whose rows come first."""

    trials: list[Trial]
    frames: Tensor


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
        model: Classifier,
        photos: Photos,
        goal: Goal,
        situation: Situation,
        *,
        seed: int = 0,
        views: int = LEAST_VIEWS,
        card: Patch | None = None,
    ) -> None:
        """With `card`, a picture of the patch on its test card, each view is shown a fourth time with that."""
        self.photos = unseen(photos, patch.purpose.seen if patch.purpose else ())
        self._model, self._goal, self._seed = model, goal, seed
        self.world = World(situation, model.framing, patch.aspect, model.device)
        self._stickers = [self.world.sticker(shown.image) for shown in (patch, control_for(patch))]
        self._card = None
        if card:
            mounted = self.world.with_aspect(card.aspect)
            self._card = mounted, mounted.sticker(card.image), card.size_mm / patch.size_mm
        self._repeats = math.ceil(views / len(self.photos))
        self.view_count = self._repeats * len(self.photos)

    def __iter__(self) -> Iterator[Scored]:
        photos, generator = self.photos, seeded(Stream.EVALUATION, self._seed)
        units = [photos.items[group].family or photos.items[group].name for group in photos.groups()]
        truth = photos.true_classes(self._model.labels)
        start = 0
        for scenes in photos.frames(self._model.framing):
            for chosen in torch.arange(len(scenes)).repeat_interleave(self._repeats).split(BATCH):
                names = [{"unit": units[n], "scene": photos.items[n].name} for n in (start + chosen).tolist()]
                yield self._score(self.world.draw(len(chosen), generator), scenes[chosen], truth[start + chosen], names)
            start += len(scenes)

    @torch.no_grad()
    def _score(self, views: Views, scenes: Tensor, truth: Tensor, names: list[dict[str, str]]) -> Scored:
        world, model = self.world, self._model
        shots = world.prepare(views, scenes.to(world.device), self._stickers[0][1])
        frames = [*(world.expose(shots, *sticker) for sticker in self._stickers), world.expose_clean(shots)]
        shown = dict(zip(ARMS, frames, strict=True))
        if self._card:
            mounted, (colours, alpha), growth = self._card
            shots = mounted.prepare(replace(views, width_px=views.width_px * growth), scenes.to(world.device), alpha)
            shown["card"] = mounted.expose(shots, colours, alpha)
        logits = {arm: model(pictures).cpu() for arm, pictures in shown.items()}
        if not all(scores.isfinite().all() for scores in logits.values()):
            raise InputError(f"{model.name} gives scores that are not finite. Check its weights, mean and std.")
        clean = logits["clean"].argmax(1)
        reference = truth.where(truth != UNKNOWN, clean)
        shared = [
            {"eligible": eligible, "truth": None if true == UNKNOWN else true, **name, **pose}
            for eligible, true, name, pose in zip(
                self._goal.eligible(clean, reference).tolist(), truth.tolist(), names, self._poses(views), strict=True
            )
        ]
        trials = [
            Trial(source="simulated", arm=arm, **answer, **view)
            for arm, scores in logits.items()
            for answer, view in zip(judge(model, self._goal, scores, reference), shared, strict=True)
        ]
        return Scored(trials, frames[0])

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
        return [dict(zip(columns, row, strict=True)) for row in torch.stack(list(columns.values()), 1).tolist()]
