"""The scenes that one model trains on, and what it makes of each with no patch."""

import torch
from torch import Tensor

from patchgen.attacks.standin.attention import Noting
from patchgen.attacks.standin.context import SceneContext
from patchgen.attacks.standin.standin import StandIn
from patchgen.goals.goal import Goal, Truth
from patchgen.models.model import Model
from patchgen.photos.photos import Photos
from patchgen.world.pictures import crops

_CPU_BATCH, _ACCELERATOR_BATCH = 4, 32
_RANKED = 96


class ScenePool:
    """Scenes are decoded and scored a few at a time as training reaches them, so a short budget pays for few."""

    def __init__(self, model: Model, goal: Goal, photos: Photos) -> None:
        self._model, self._goal = model, goal
        self.batch = _CPU_BATCH if model.device.type == "cpu" else _ACCELERATOR_BATCH
        self._batches = photos.frames(model.framing, self.batch)
        self._waiting = next(self._batches)
        """Decoded and not yet scored. They stay here until they are, so running out of memory loses none."""
        self.examples = self._waiting[:1].float() / 255
        """A frame to probe the model with."""
        shape = (len(photos), *self._waiting.shape[1:])
        self._frames = torch.empty(shape, dtype=torch.uint8, device=model.device)
        self.carriers = photos.carriers()
        self._truth = Truth.of(photos.true_classes(model.labels).to(model.device), self.carriers)
        self._tables: list[Tensor] = []
        """A row for each scene: its reference, its loss with no patch, and then its global averages."""
        self._ready = 0

    def __len__(self) -> int:
        return len(self._frames)

    def open(self, reached: int, standin: StandIn) -> range:
        """Make ready the scenes up to `reached`."""
        count = min(len(self), reached)
        while self._ready < count:
            self._load_batch(standin, SceneContext())
        return range(count)

    @torch.no_grad()
    def note(self, first: int, count: int, standin: StandIn, noting: Noting) -> None:
        """Show `noting` at most a batch of scenes, going round to the start. New ones are scored in the same pass."""
        self.open(first, standin)
        if self._ready == first and first + count <= len(self):
            self._load_batch(standin, noting)
        else:
            self.open(first + count, standin)
            standin(self.frames(first, count), noting)

    @torch.no_grad()
    def _load_batch(self, standin: StandIn, context: SceneContext | Noting) -> None:
        self._waiting = self._waiting if len(self._waiting) else next(self._batches)
        frames = self._waiting[: self.batch]
        rows = slice(self._ready, self._ready + len(frames))
        self._frames[rows] = frames
        scores = standin(self._frames[rows] / 255, context)
        reference = self._goal.reference(self._model.decide(scores), self._truth.at(rows))
        averages = context.averages if isinstance(context, SceneContext) and standin.takes_windows else []
        columns = [reference, self._goal.own_loss(scores, reference), *averages]
        self._tables = self._tables or [each.new_empty(len(self), *each.shape[1:]) for each in columns]
        for table, column in zip(self._tables, columns, strict=True):
            table[rows] = column
        self._ready, self._waiting = rows.stop, self._waiting[len(frames) :]

    def halve_batch(self) -> None:
        self.batch = max(1, self.batch // 2)

    def nearest_to_goal(self, rank: int, standin: StandIn) -> Tensor:
        """(1, 3, height, width): the scene in this place when some are ranked by how near they are to the goal."""
        count = len(self.open(_RANKED, standin))
        return self._frames[self._tables[1][:count].argsort()[rank % count]][None].float() / 255

    def frames(self, first: int, count: int) -> Tensor:
        """Ready scenes in order, going round to the start."""
        return self._frames[torch.arange(first, first + count, device=self._frames.device) % len(self)] / 255

    def crop(self, scene: Tensor, corner_px: Tensor, size: tuple[int, int]) -> Tensor:
        """8-bit parts of scenes. `corner_px` (n, 2) and `size` are x first."""
        return crops(self._frames, scene, corner_px, size)

    def reference(self, scene: Tensor) -> Tensor:
        return self._tables[0][scene]

    def context(self, scene: Tensor, window_share: float) -> SceneContext:
        return SceneContext([table.index_select(0, scene) for table in self._tables[2:]], window_share)
