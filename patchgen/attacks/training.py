"""The patch optimiser. It is an iterator: progress, checkpoints and Ctrl-C belong to whoever consumes it."""

import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass

import safetensors.torch
import torch
from PIL import Image
from pydantic import TypeAdapter
from torch import Tensor

from patchgen.attacks import race
from patchgen.attacks.adam import Adam
from patchgen.attacks.canvas import Canvas
from patchgen.attacks.opponent import Opponent
from patchgen.attacks.outcome import CurvePoint, Ending, Outcome
from patchgen.attacks.pace import Pace
from patchgen.attacks.schedule import HOLD, MOLTEN, STEADY, Stage, stage_at
from patchgen.attacks.team import ALONE, Team
from patchgen.errors import GradientError, InputError
from patchgen.goals.choose import thresholds_of
from patchgen.goals.goal import Goal
from patchgen.models.lanes import CPU_LANES, Lanes
from patchgen.models.model import Model
from patchgen.patch import Patch, Purpose
from patchgen.photos.objects import with_objects
from patchgen.photos.photos import Photos
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation
from patchgen.world.render import World
from patchgen.world.views import Stream, seeded

MAX_SCENES = 256
BATCHES = {"cpu": 4, "mps": 16, "cuda": 64}
"""Views in one opponent's step. A model that needs whole frames gets half as many, and so more steps."""


@dataclass(frozen=True)
class Progress:
    step: int
    fraction: float | None
    """None until a run with no budget knows its end."""
    fooled: float
    """The recent share of training's own views. It is not a result."""


class Training:
    """The budget's clock starts when this is made, so that probing and warm-up count."""

    def __init__(
        self,
        models: Sequence[Model],
        goals: Sequence[Goal],
        photos: Photos,
        *,
        situation: Situation,
        mask: Image.Image,
        budget: Budget,
        seed: int = 0,
        start: Patch | None = None,
        team: Team = ALONE,
    ) -> None:
        """With `start`, it improves that patch and races no others."""
        self._clock, self._team = time.perf_counter(), team
        self.stop_wanted = False
        """Set it to end the iteration early, on every rank."""
        self.budget, self._seed, self._device = budget, seed, models[0].device
        self.worlds = [World(situation, model.framing, mask.height / mask.width, model.device) for model in models]
        photos = photos.sample(MAX_SCENES, seed=seed, shuffle=True).checked()
        self.scene_count = len(photos)
        self.purpose = Purpose(
            models=tuple(model.name for model in models),
            target=goals[0].target,
            goal=goals[0].words,
            situation=situation,
            distance_m=self.worlds[0].optics.distance_m,
            seen=frozenset(photos.fingerprints or ()),
            thresholds=thresholds_of(zip(models, goals, strict=True)),
        )
        self._canvas = canvas = Canvas(mask, self.worlds)
        self._lanes = Lanes(self._device)
        # A lone model on a CPU is met by one opponent in each lane. Every lane of every rank has its own scenes.
        copies = CPU_LANES if self._device.type == "cpu" and len(models) == 1 else 1
        meetings = []
        for number, (model, goal, world) in enumerate(zip(models, goals, self.worlds, strict=True)):
            scenes = with_objects(photos, model, situation)
            for share in range(team.rank * copies, (team.rank + 1) * copies):
                own = scenes.select(range(share, len(scenes), team.size * copies)) or scenes
                meetings.append((model, goal, own, world, canvas, (seed, share * len(models) + number)))
        self._opponents = _results(self._lanes.start(n, Opponent, *meeting) for n, meeting in enumerate(meetings))
        self._batch = BATCHES.get(self._device.type, BATCHES["cpu"]) // (1 if models[0].pools else 2)
        self._temper = STEADY if any(goal.erratic for goal in goals) else MOLTEN
        self._pace = Pace(race_end_step=0 if start else None)
        self._adam = self._leader = Adam.at(canvas.copy_of(start.image).to(self._device)) if start else self._start(0)
        self._sums = torch.zeros(3, device=self._device)
        """Steps, loss and share fooled since the curve's last point. They stay on the device until then."""

    def __iter__(self) -> Iterator[Progress]:
        pace, stopping = self._pace, 0.0
        while pace.fraction(self.budget) != 1 and not stopping:
            self._step(self._stage())
            now = time.perf_counter()
            pace.seconds, stopping = self._team.most(pace.seconds + now - self._clock, self.stop_wanted)
            self._clock = now
            if pace.steps == 1:
                pace.start_seconds = pace.seconds
            if pace.steps % pace.point_steps == 0:
                pace.note(self._point(), self.budget, self._adam.steps)
                self._sums.zero_()
            if pace.race_end_step is None and self._adam.steps >= race.HEAT_STEPS:
                self._end_heat()
            yield Progress(pace.steps, pace.fraction(self.budget), pace.curve[-1].fooled if pace.curve else 0.0)

    def patch(self) -> Patch:
        """The best patch so far."""
        self._check_gradients()
        best = self._leader if self._pace.race_end_step is None else self._adam
        return Patch(self._canvas.export(best.averaged), self.purpose.situation.size_mm, self.purpose)

    def outcome(self) -> Outcome:
        pace, budget = self._pace, self.budget
        ending: Ending = "budget" if budget.seconds or budget.steps or not pace.levelled else "levelled off"
        return Outcome(
            steps=pace.steps,
            views=pace.views,
            seconds=pace.seconds,
            ending=ending if pace.fraction(budget) == 1 else "unfinished",
            levelled=pace.levelled,
            device=self._device.type,
            shortcuts=list(dict.fromkeys(name for each in self._opponents for name in each.shortcuts)),
            curve=pace.curve or [self._point()],
        )

    def checkpoint(self) -> bytes:
        self._check_gradients()
        pace = torch.frombuffer(bytearray(TypeAdapter(Pace).dump_json(self._pace)), dtype=torch.uint8)
        counts = torch.tensor([self._adam.steps, self._leader.steps, self._batch])
        tensors = {
            "adam": self._adam.state,
            "leader": self._leader.state,
            "sums": self._sums,
            "counts": counts,
            "pace": pace,
        }
        return safetensors.torch.save({name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()})

    def restore(self, checkpoint: bytes) -> None:
        """Go on from a `checkpoint`, exactly as if there had been no break."""
        try:
            saved = safetensors.torch.load(checkpoint)
            steps, leader_steps, batch = saved["counts"].tolist()
            self._pace = TypeAdapter(Pace).validate_json(saved["pace"].numpy().tobytes())
            state, leader = (
                self._canvas.completed(saved[name]).view_as(self._adam.state).to(self._device)
                for name in ("adam", "leader")
            )
            self._adam = Adam(state, steps)
            self._leader = Adam(leader, leader_steps) if self._pace.heats else self._adam
            self._sums, self._batch = saved["sums"].to(self._device), min(batch, self._batch)
        except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError) as error:
            raise InputError(
                "The checkpoint is damaged or is for another shape. Start again with --overwrite."
            ) from error

    def _start(self, heat: int) -> Adam:
        rank = race.photo_rank(heat)
        picture = None if rank is None else self._lanes.start(0, self._opponents[0].likeliest_scene, rank).result()
        values = self._canvas.start(seeded(Stream.START, self._seed, heat), picture)
        return Adam.at(self._team.leaders(values).to(self._device))

    def _stage(self) -> Stage:
        """The first heat is simply the start of the schedule, which may be too short for any other."""
        if self._pace.race_end_step is None and self._pace.heats:
            return race.heat_stage(self._pace.heats, self._adam.steps, self._temper)
        fraction = self._pace.own_fraction(self.budget)
        return stage_at(HOLD / 2 if fraction is None else fraction, self._adam.steps, self._temper)

    def _step(self, stage: Stage) -> None:
        while True:
            try:
                gradient = self._gradient(stage)
                break
            except torch.OutOfMemoryError as error:
                if self._batch == 1:
                    raise InputError("The device is out of memory even for one view. Use --device cpu.") from error
                self._batch //= 2
                for opponent in self._opponents:
                    opponent.free_memory()
        self._adam.step(gradient, stage.step_size, stage.momentum, stage.decay)
        self._pace.steps += 1
        self._pace.views += self._batch * len(self._opponents) * self._team.size

    def _gradient(self, stage: Stage) -> Tensor:
        """Each of several models pulls equally hard, whatever the scale of its logits."""
        step = (self._adam.values, self._adam.steps, self._batch, stage)
        pulls = _results(self._lanes.start(n, each.pull, *step) for n, each in enumerate(self._opponents))
        gradients, sums = (torch.stack(parts) for parts in zip(*pulls, strict=True))
        if len(self.worlds) > 1:
            gradients /= gradients.norm(dim=1, keepdim=True) + 1e-30
        shared = self._team.mean(torch.cat([sums.mean(0), gradients.sum(0)]))
        self._sums += shared[:3]
        return shared[3:]

    def _point(self) -> CurvePoint:
        self._check_gradients()
        steps, loss, fooled = self._sums.tolist()
        return CurvePoint(self._pace.steps, self._pace.seconds, loss / max(1, steps), fooled / max(1, steps))

    def _check_gradients(self) -> None:
        if not self._adam.state.isfinite().all():
            raise GradientError(
                f"The gradient stopped being finite by step {self._pace.steps}. Look in the model for a division by "
                "zero, or a root or logarithm of zero."
            )

    def _end_heat(self) -> None:
        pace = self._pace
        loss = statistics.mean(point.loss for point in pace.curve if point.step > pace.steps - race.judged_steps())
        if pace.best_heat is None or loss < pace.best_heat:
            pace.best_heat, self._leader = loss, self._adam
        pace.heats += 1
        if race.has_room(pace.heats, fraction := pace.fraction(self.budget)):
            self._adam = self._start(pace.heats)
        else:
            self._adam, pace.race_end_step = self._leader, pace.steps
            pace.lost = (fraction or 0) * (1 - 1 / pace.heats)


def _results[Result](started: Iterable[Future[Result]]) -> list[Result]:
    """If one fails, the others still finish first, so that none is left running."""
    futures = list(started)
    wait(futures)
    return [future.result() for future in futures]
