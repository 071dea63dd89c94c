"""One model as the optimiser meets it: its scenes, its views and the cheapest way to score them."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from patchgen.attacks.canvas import Canvas, Raster
from patchgen.attacks.notes import SceneNotes
from patchgen.attacks.replay.replay import Replay
from patchgen.attacks.scenes import ScenePool
from patchgen.attacks.schedule import WINDOWS, ZOOM, Stage
from patchgen.attacks.standin.attention import Recalling
from patchgen.attacks.standin.context import SceneContext
from patchgen.attacks.standin.standin import StandIn
from patchgen.attacks.standin.tokens import KeptTokens
from patchgen.goals.goal import Goal
from patchgen.models.defence import through, wary
from patchgen.models.model import Model
from patchgen.photos.photos import Photos
from patchgen.world.camera import BLOCK
from patchgen.world.light import frame_gain
from patchgen.world.render import Shots, World
from patchgen.world.views import Rows, Stream, Views, seeded

STEPS_PER_DRAW = 8
FIRST_SCENES = 8
VIEWS_PER_NEW_SCENE = 64
RUN = 4
"""Views of like size that are laid together."""
WINDOW_JITTER_PX = 8
SIDE_STEP_PX = 16
WARPED_REACH = 1.2


@dataclass(frozen=True)
class _Draw(Rows):
    """Views for several steps. Only a tile round the patch is rendered; the rest of the scene just gets the gain."""

    scene: Tensor
    visit: Tensor
    """To that scene, counting on each time round the pool."""
    centre_px: Tensor
    window: Tensor
    """The part of the scene that the model is shown, in 8 bits."""
    tile_places: Tensor
    """(n, 1, pixels): the place of each of the tile's pixels among the window's, counted along its rows."""
    lottery: Tensor
    """(n, tokens), from 0 to 1: which tokens far from the patch are kept. With no columns, none is."""
    gain: Tensor
    shots: Shots


class Opponent:
    def __init__(
        self, model: Model, goal: Goal, photos: Photos, world: World, canvas: Canvas, seed: tuple[int, int]
    ) -> None:
        self._goal, self._world, self._canvas, self._seed = goal, world, canvas, seed
        self._frame = (world.optics.width, world.optics.height)
        self._extent_px = world.optics.width_px[1] * max(1.0, world.aspect * world.optics.stretch)
        self._tile = self._within_frame(BLOCK * math.ceil(2 * _reach_px(canvas.outline, world) / BLOCK - 0.25))
        self._pool = ScenePool(model, goal, photos)
        self._defences = copy.deepcopy(model.defences)  # Each lane draws its own chance.
        is_local = model.pools and all(defence.local for defence in model.defences)
        window = self._window(WINDOWS[0]) if is_local else None
        self.standin = StandIn(model, self._pool.examples, window=window, even=not goal.erratic)
        if self.standin.takes_windows and world.device.type != "cpu":
            self._probe_windows()
        self._notes = self._blank_notes()
        self._replay = Replay(allowed=self.standin.is_copy and not any(each.random for each in model.defences))
        self._drawn: tuple[Hashable, list[_Draw]] | None = None
        self._size = self._shown = self._frame
        """Of a window in the frame, and as the model is shown it."""

    @property
    def shortcuts(self) -> list[str]:
        return self.standin.shortcuts + self._replay.shortcuts

    def pull(self, values: Tensor, step: int, batch: int, stage: Stage) -> Sequence[Tensor]:
        """On this step's views: the gradient of those `values` that are painted, and (1, shortfall, share fooled)."""
        number, place = divmod(step, STEPS_PER_DRAW)
        raster = self._canvas.fine if stage.late else self._canvas.plain
        self._choose_window(stage)
        key = (number, batch, stage.variety, raster.levels, self._size)
        if self._drawn is None or self._drawn[0] != key:
            self._drawn = None  # So that the next draw can have its memory.
            self._drawn = key, self._draw(number, batch, stage.variety, raster).split(batch)
        draw = self._drawn[1][place]
        values = values[: raster.count].detach().requires_grad_()
        dials = stage.dials().to(values.device, non_blocking=True)

        @torch.enable_grad()
        def work() -> Sequence[Tensor]:
            tiles = self._world.expose(draw.shots.of_one_print(), self._canvas.paint(values, raster), raster.alpha)
            loss, margin = self._score(tiles, draw, stage.dialled(dials))
            sums = torch.stack([torch.ones_like(margin), -margin, (margin > 0).float()]).mean(1)
            return torch.autograd.grad(loss.mean(), values)[0], sums

        return self._replay((batch, self._size, self._shown, stage.form), work, [values, dials, *draw.tensors()])

    def free_memory(self) -> None:
        self._drawn = None
        self._replay.forget()
        self._pool.halve_batch()
        self._notes = self._blank_notes()

    def _blank_notes(self) -> SceneNotes | None:
        grid = self.standin.tokens
        return SceneNotes(self._pool, self.standin, grid) if grid and self.standin.takes_notes else None

    def _score(self, tiles: Tensor, draw: _Draw, stage: Stage) -> tuple[Tensor, Tensor]:
        """The loss and the margin of each view."""
        if self._goal.erratic:
            tiles.register_hook(lambda pull: normalize(pull.flatten(1), eps=1e-20).view_as(pull))
        frames = self._surround(draw, tiles)
        if self._shown != self._size:
            frames = interpolate(frames, self._shown[::-1], mode="bilinear")
        kept, reference = self._kept(draw, stage), self._pool.reference(draw.scene)
        context = self._context(draw, stage, kept)
        scores = self.standin(through(self._defences, frames), context, stage.softness, kept)
        loss, margin = self._goal.loss(scores, reference, stage.rivalry), self._goal.margin(scores.detach(), reference)
        loss = loss + stage.lure * self._goal.lure(scores, reference)
        loss, margin = wary(self._defences, self.standin, frames, loss, margin)
        if isinstance(context, Recalling):
            loss = loss - stage.attention * context.attention()
        return loss, margin

    def likeliest_scene(self, rank: int) -> Tensor:
        """The middle of a scene that is near the goal with no patch."""
        margin = min(self._frame) // 10
        return self._pool.nearest_to_goal(rank, self.standin)[..., margin : -margin or None, margin : -margin or None]

    def _probe_windows(self) -> None:
        """Every size that a stage can ask for, so that no step waits for the device. A CPU probes as it goes."""
        first = self._window(WINDOWS[0])
        sides = range(SIDE_STEP_PX, round(ZOOM * max(first)) + SIDE_STEP_PX, SIDE_STEP_PX)
        zoomed = [self._within_frame(side) for side in sides if side > max(first) - SIDE_STEP_PX]
        late = [] if self.standin.attends else [self._window(WINDOWS[1])]
        for size in (*late, *zoomed):
            self.standin.takes(size)

    def _choose_window(self, stage: Stage) -> None:
        size = shown = self._frame
        will_do = stage.early or not self.standin.attends
        if self.standin.takes_windows and will_do and self.standin.takes(window := self._window(stage.window)):
            size, shown = window, self._zoomed(window, stage.zoom)
        if shown != self._shown:
            self.standin.forget_shapes()
        self._size, self._shown = size, shown

    def _zoomed(self, size: tuple[int, int], zoom: float) -> tuple[int, int]:
        """Unchanged where the frame would stretch it, or the model does not take the larger size."""
        zoomed = self._within_frame(SIDE_STEP_PX * round(zoom * max(size) / SIDE_STEP_PX))
        is_square = size[0] == size[1] and zoomed[0] == zoomed[1]
        return zoomed if zoom > 1 and is_square and self.standin.takes(zoomed) else size

    def _within_frame(self, side: int) -> tuple[int, int]:
        return min(side, self._frame[0]), min(side, self._frame[1])

    def _window(self, widths: float) -> tuple[int, int]:
        return self._within_frame(max(*self._tile, 64, SIDE_STEP_PX * round(widths * self._extent_px / SIDE_STEP_PX)))

    def _corners(self, centre_px: Tensor, size: tuple[int, int]) -> Tensor:
        """Of boxes with these centres, pushed back inside the frame."""
        axes = zip(centre_px.unbind(1), size, self._frame, strict=True)
        return torch.stack([(at - side / 2).round().clamp(0, whole - side) for at, side, whole in axes], 1).long()

    def _insets(self, tile_px: Tensor, centre_px: Tensor) -> Tensor:
        """Of tiles in their windows, which are centred as near `centre_px` as they can be and still hold them."""
        axes = zip((tile_px - self._corners(centre_px, self._size)).unbind(1), self._size, self._tile, strict=True)
        return torch.stack([at.clamp(0, side - tile) for at, side, tile in axes], 1)

    @torch.no_grad()
    def _draw(self, number: int, batch: int, variety: float, raster: Raster) -> _Draw:
        world, count = self._world, STEPS_PER_DRAW * batch
        generator = seeded(Stream.TRAINING, *self._seed, number)
        reached = FIRST_SCENES + number * count // VIEWS_PER_NEW_SCENE
        known = self._notes.open(reached) if self._notes else self._pool.open(reached, self.standin)
        views = world.draw(count, generator)
        views = _narrowed(views, variety, world) if variety < 1 else views
        tokens = self.standin.tokens.count if self.standin.tokens and self.standin.needs_far_tokens else 0
        chance = torch.rand(count, 3 + tokens, generator=generator)
        visit = known.start + (chance[:, 0] * len(known)).long().clamp(max=len(known) - 1)
        if self._pool.carriers is not None:
            views = world.attach(views, self._pool.carriers[visit % len(self._pool)], generator)
        run = min(RUN, batch)
        order = _dealt(views.width_px, run, descending=self._seed[1] % 2 == 1)
        chance, visit = (each[order].to(world.device, non_blocking=True) for each in (chance, visit))
        views, scene = views[order].to(world.device), visit % len(self._pool)
        tile_px = self._corners(views.centre_px, self._tile)
        tiles = self._pool.crop(scene, tile_px, self._tile)
        jitter_px = variety * WINDOW_JITTER_PX * (2 * chance[:, 1:3] - 1)
        inset_px = self._insets(tile_px, views.centre_px + jitter_px)
        columns, rows = (
            inset_px[:, axis, None] + torch.arange(self._tile[axis], device=world.device) for axis in (0, 1)
        )
        return _Draw(
            scene=scene,
            visit=visit,
            centre_px=views.centre_px,
            window=self._pool.crop(scene, tile_px - inset_px, self._size),
            tile_places=(rows[..., None] * self._size[0] + columns[:, None]).view(count, 1, -1),
            lottery=chance[:, 3:],
            gain=frame_gain(views) ** (1 / 2.2) / 255,
            shots=world.prepare(views, tiles, raster.alpha, corner_px=tile_px, grain=raster.grain, together=run),
        )

    def _surround(self, draw: _Draw, tiles: Tensor) -> Tensor:
        """Set each tile in a window of its scene."""
        windows = draw.window.flatten(2).float().mul_(draw.gain.flatten(2)).clamp_(max=1)
        return windows.scatter_(2, draw.tile_places.expand(-1, 3, -1), tiles.flatten(2)).view(draw.window.shape)

    def _kept(self, draw: _Draw, stage: Stage) -> KeptTokens | None:
        if not (grid := self.standin.tokens):
            return None
        near = math.ceil(math.pi * (self._extent_px / grid.cell_px / 2 + 0.5) ** 2)
        return grid.keep(draw.centre_px, draw.lottery, near, stage.far_tokens)

    def _context(self, draw: _Draw, stage: Stage, kept: KeptTokens | None) -> SceneContext | Recalling | None:
        if kept and self._notes:
            return Recalling(kept, self._notes.at(draw.visit))
        if self._size == self._frame or not stage.context:
            return None
        return self._pool.context(draw.scene, math.prod(self._size) / math.prod(self._frame))


def _dealt(width_px: Tensor, run: int, *, descending: bool) -> Tensor:
    """An order of a draw's views: runs of like size, dealt out to its steps in turn.

    A step whose views are all near, or all far, pulls the patch off course. Where it has room for only one run, the
    next opponent deals the other way round.
    """
    by_size = width_px.argsort(stable=True, descending=descending)
    return by_size.view(-1, STEPS_PER_DRAW, run).transpose(0, 1).flatten()


def _narrowed(views: Views, variety: float, world: World) -> Views:
    """The same views, drawn towards the nearest and least tilted one in the middle of the allowed region."""
    optics, conditions = world.optics, world.conditions
    middle = torch.tensor(conditions.region).view(2, 2).mean(0) * torch.tensor([optics.width, optics.height])

    def towards(values: Tensor, still: Tensor | float, share: float = variety) -> Tensor:
        return still + share * (values - still)

    return replace(
        views,
        width_px=towards(views.width_px, optics.width_px[1]),
        centre_px=towards(views.centre_px, middle, variety**2),
        roll_deg=towards(views.roll_deg, sum(conditions.roll_deg) / 2),
        tilt_deg=towards(views.tilt_deg, conditions.tilt_deg[0]),
    )


def _reach_px(alpha: Tensor, world: World) -> float:
    """How far the sticker gets from its centre, along either axis of the frame, at its nearest and at any roll."""
    rows, columns = alpha.shape[2:]
    y, x = ((alpha[0, 0] > 0).nonzero() + 0.5 - torch.tensor([rows, columns]) / 2).T / columns
    roll = torch.linspace(*world.conditions.roll_deg, 32).deg2rad()[:, None]
    across, down = (x * roll.cos() - y * roll.sin()).abs().max(), (x * roll.sin() + y * roll.cos()).abs().max()
    spare = WARPED_REACH if world.optics.cover or world.conditions.uses("bend_deg", "crease") else 1
    return spare * float(max(across, down * world.optics.stretch)) * world.optics.width_px[1] + 0.5
