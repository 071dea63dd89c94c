"""The two kinds of attack that defences are measured against, behind one interface."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from patchgen.attacks.pixels import PixelAttack
from patchgen.attacks.training import Training
from patchgen.errors import GradientError, InputError
from patchgen.evaluation.control import control_for, harmless_patch
from patchgen.evaluation.pixels import PixelScoring
from patchgen.evaluation.simulate import Simulation
from patchgen.evaluation.trials import Trials
from patchgen.goals.choose import Wish, choose_goal
from patchgen.hardening.adversaries import PatchAdversary, PixelAdversary
from patchgen.hardening.fitting import Adversary
from patchgen.jobs.examples import Material
from patchgen.listener import Listener
from patchgen.models.model import Model
from patchgen.patch import Patch, load_shape
from patchgen.photos.examples import Examples
from patchgen.photos.objects import with_objects
from patchgen.reporting.run import Run
from patchgen.settings.pixels import DEFAULT_SECONDS, HardenSettings
from patchgen.settings.run import Budget
from patchgen.world.render import World
from patchgen.world.views import Stream, seeded

ALARM_FRAMES = 160


class Contest[Made](Protocol):
    """`Made` is what an attack makes: a patch, or attacked frames."""

    words: str
    """The attack, for the report."""
    lessons: Callable[[], Examples]
    """The training pictures, as its adversary needs them."""

    def attack(self, model: Model, start: Made | None, save_as: Path) -> Made:
        """Through the model's defences, going on from `start` where that helps."""

    def old(self, model: Model, save_as: Path) -> Made:
        """The attack on the undefended model."""

    def score(self, model: Model, made: Made) -> Trials: ...

    def samples(self, model: Model, old: Made) -> tuple[Tensor, Tensor]:
        """Harmless frames and attacked ones, from the training pictures."""

    def adversary(self, model: Model, old: Made) -> Adversary: ...


class PixelContest:
    def __init__(self, settings: HardenSettings, found: Material, model: Model, wish: Wish) -> None:
        self._goal, self._generator = choose_goal(model, wish), seeded(Stream.PIXELS, settings.seed)
        self.lessons = found.fit
        self._attack = probe_of(settings)
        self._examples = labelled_by(model, found.held_out)
        self.words = (
            f"PGD with {settings.pgd_steps} steps, {settings.norm} epsilon {settings.radius:.3g}, "
            f"to make the model {self._goal.words}"
        )

    def attack(self, model: Model, start: Tensor | None, save_as: Path) -> Tensor:
        return self._attack(model, self._goal, self._examples.frames, self._examples.classes, self._generator)

    def old(self, model: Model, save_as: Path) -> Tensor:
        """It runs all its steps. One that stopped at the boundary would fall to any defence."""
        return self._persistent(model, self._examples)

    def score(self, model: Model, made: Tensor) -> Trials:
        scoring = PixelScoring(model, self._goal, self._examples)
        return Trials([*scoring.trials(), *scoring.trials(made, attack="pgd", epsilon=self._attack.epsilon)])

    def samples(self, model: Model, old: Tensor) -> tuple[Tensor, Tensor]:
        examples = labelled_by(model, self.lessons().sample(ALARM_FRAMES))
        return examples.frames / 255, self._persistent(model, examples.sample(ALARM_FRAMES // 3)) / 255

    def adversary(self, model: Model, old: Tensor) -> Adversary:
        return PixelAdversary(self._attack, self._generator)

    def _persistent(self, model: Model, examples: Examples) -> Tensor:
        attack = replace(self._attack, persists=True)
        return attack(model, self._goal, examples.frames, examples.classes, self._generator)


class PatchContest:
    def __init__(self, settings: HardenSettings, found: Material, model: Model, wish: Wish, listener: Listener) -> None:
        if found.scenes is None:
            raise InputError("Patches are trained on photos, not IDX files. Give --attack pgd, or a folder of photos.")
        self._settings, self._scenes, self._listener = settings, found.scenes, listener
        self._goal, self._situation = choose_goal(model, wish), settings.situation
        self._given = [Run.open(path).patch() if Path(path).is_dir() else Patch.load(path) for path in settings.patch]
        self._mask = self._given[0].image.getchannel("A") if self._given else load_shape(settings.shape)
        self._budget = settings.budget if settings.seconds or settings.steps else Budget(seconds=DEFAULT_SECONDS)
        seen = {each for patch in self._given if patch.purpose for each in patch.purpose.seen}
        self._photos = found.scenes.held_out.without(seen).sample(settings.images, seed=settings.seed)
        if not self._photos:
            raise InputError("Those patches were trained on all of the held-out photos. Give other --test-photos.")
        self._world = World(self._situation, model.framing, self._mask.height / self._mask.width, model.device)
        self.lessons: Callable[[], Examples] = functools.cache(
            lambda: Examples.of(with_objects(self._scenes.fit.checked(), model, self._situation), model)
        )
        low, high = settings.cover or self._world.optics.size
        whole = "the box of the object that carries it," if settings.cover else "the frame's side"
        self.words = (
            f"a patch {low:.0%} to {high:.0%} of {whole} under simulated {settings.conditions} conditions, "
            f"to make the model {self._goal.words}. Each new one is trained for {self._budget}"
        )

    def attack(self, model: Model, start: Patch | None, save_as: Path) -> Patch:
        training = Training(
            [model],
            [self._goal],
            self._scenes.fit,
            situation=self._situation,
            mask=self._mask,
            budget=self._budget,
            seed=self._settings.seed,
            start=start,
        )
        for progress in training:
            self._listener.progress(f"Attacking {model.name}", progress.fraction)
        return Patch.load(training.patch().save(save_as), purpose=training.purpose)

    def old(self, model: Model, save_as: Path) -> Patch:
        try:
            patch = self._given[0] if self._given else self.attack(model, None, save_as)
        except GradientError:  # The table goes on, and flags it.
            patch = harmless_patch(self._mask)
        patch.save(save_as)
        return patch

    def score(self, model: Model, made: Patch) -> Trials:
        settings = self._settings
        views = min(settings.images, 2 * len(self._photos))
        return Simulation(made, model, self._photos, self._goal, self._situation, seed=settings.seed, views=views).run()

    @torch.no_grad()
    def samples(self, model: Model, old: Patch) -> tuple[Tensor, Tensor]:
        """Harmless frames are photos as they are, filmed, and filmed with a harmless sticker."""
        world, generator = self._world, seeded(Stream.WEIGHTS, self._settings.seed)
        patch, control = (world.sticker(each.image) for each in (old, control_for(old)))
        examples, harmless, attacked = self.lessons().sample(ALARM_FRAMES), [], []
        for rows in torch.arange(len(examples)).split(8):
            scenes = examples.frames[rows].expand(-1, 3, -1, -1)
            views = world.attach(world.draw(len(rows), generator), examples.carriers_of(rows), generator)
            shots = world.prepare(views, scenes.to(world.device), patch[1])
            harmless += [scenes / 255, world.expose_clean(shots)[:4].cpu(), world.expose(shots, *control)[4:].cpu()]
            attacked.append(world.expose(shots, *patch).cpu())
        return torch.cat(harmless), torch.cat(attacked)

    def adversary(self, model: Model, old: Patch) -> Adversary:
        generator = seeded(Stream.WEIGHTS, self._settings.seed)
        return PatchAdversary([old, *self._given[1:]], model, self.lessons(), self._situation, generator)


def probe_of(settings: HardenSettings) -> PixelAttack:
    return PixelAttack("pgd", settings.radius, settings.norm, settings.pgd_steps, settings.restarts)


def labelled_by(model: Model, examples: Examples) -> Examples:
    """Where a picture has no label, the undefended model's verdict stands for it."""
    return replace(examples, classes=PixelScoring(model, choose_goal(model, Wish(untargeted=True)), examples).reference)
