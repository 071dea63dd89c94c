"""What adversarial training trains against."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from patchgen.attacks.pixels import PixelAttack
from patchgen.goals.classifying import Untargeted
from patchgen.models.model import Model
from patchgen.patch import Patch
from patchgen.photos.examples import Examples
from patchgen.settings.situation import Situation
from patchgen.world.render import World

RAMP = 0.4
"""Epsilon rises over this share of training. At its full size from the start, a network learns to say one class."""
SPARE = 1.08
PGD_STEPS = 8
CLEAN_SHARE = 0.25
PATCH_STEP = 0.04


class PixelAdversary:
    def __init__(self, attack: PixelAttack, generator: torch.Generator) -> None:
        self._attack, self._generator = attack, generator

    def __call__(self, model: Model, frames: Tensor, classes: Tensor, rows: Tensor, done: float) -> Tensor:
        epsilon = SPARE * self._attack.epsilon * min(1.0, 0.1 + done / RAMP)
        attack = PixelAttack("pgd", epsilon, self._attack.norm, PGD_STEPS, persists=True)
        return attack(model, Untargeted(model), frames, classes, self._generator) / 255


class PatchAdversary:
    """Shows given patches as they are, and copies of them that keep attacking the model as it changes."""

    def __init__(
        self,
        patches: Sequence[Patch],
        model: Model,
        examples: Examples,
        situation: Situation,
        generator: torch.Generator,
    ) -> None:
        self._examples = examples
        self._worlds = [World(situation, model.framing, patch.aspect, model.device) for patch in patches]
        self._given = [world.sticker(patch.image) for world, patch in zip(self._worlds, patches, strict=True)]
        self._living, self._generator = [colours.clone() for colours, _ in self._given], generator

    def __call__(self, model: Model, frames: Tensor, classes: Tensor, rows: Tensor, done: float) -> Tensor:
        which, is_living = divmod(int(torch.randint(2 * len(self._given), (), generator=self._generator)), 2)
        world, (colours, alpha) = self._worlds[which], self._given[which]
        views = world.attach(world.draw(len(rows), self._generator), self._examples.carriers_of(rows), self._generator)
        shots = world.prepare(views, frames.expand(-1, 3, -1, -1), alpha)
        for _ in range(2 * is_living):
            colours = self._living[which].requires_grad_()
            with torch.enable_grad():
                loss = cross_entropy(model.scores(world.expose(shots, colours, alpha)), classes)
            step = PATCH_STEP * torch.autograd.grad(loss, colours)[0].sign()
            colours = self._living[which] = (colours.detach() + step).clamp(0, 1)
        clean = int(CLEAN_SHARE * len(frames))
        return torch.cat([world.expose_clean(shots)[:clean], world.expose(shots, colours, alpha)[clean:]])
