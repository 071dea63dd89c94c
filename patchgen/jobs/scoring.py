"""Scoring a run's saved patch, and storing the result in the run."""

from patchgen.evaluation.precision import Detections
from patchgen.evaluation.simulate import LEAST_VIEWS, Simulation
from patchgen.evaluation.trials import Trials
from patchgen.files import write_atomically
from patchgen.jobs.inputs import say_unreadable
from patchgen.jobs.subjects import Side
from patchgen.listener import Listener
from patchgen.models.detector import Detector
from patchgen.patch import Patch
from patchgen.photos.photos import Photos
from patchgen.reporting.gallery import Gallery
from patchgen.reporting.records import EvaluationRecord
from patchgen.reporting.run import Run
from patchgen.settings.conditions import PRESETS, Conditions
from patchgen.settings.run import EvaluateSettings
from patchgen.world.optics import Optics
from patchgen.world.pictures import encoded
from patchgen.world.proof import soft_proof
from patchgen.world.render import World
from printables.card import Card


class Scoring:
    """Run it, then `store` it."""

    def __init__(
        self, patch: Patch, victims: Side, photos: Photos, settings: EvaluateSettings, views: int = LEAST_VIEWS
    ) -> None:
        self._patch, self._victims, self._goal, self._settings = patch, victims, victims.goals[0], settings
        self._photos, situation, self._models = photos.checked(), settings.situation, victims.models
        self._world = World(situation, self._models[0].framing, patch.aspect)
        card = Card(patch).as_patch() if self._world.printed and patch.purpose and not situation.cover else None
        self._simulations = [
            Simulation(patch, model, self._photos, goal, situation, seed=settings.seed, views=views, card=card)
            for model, goal in victims
        ]
        self._detections = {model.name: Detections(model) for model in self._models if isinstance(model, Detector)}
        self.trials, self._gallery = Trials(), Gallery()

    def run(self, listener: Listener) -> None:
        total, done = sum(simulation.view_count for simulation in self._simulations), 0
        for simulation in self._simulations:
            for scored in simulation:
                self._gallery.offer(simulation.model, scored, len(self.trials))
                if detections := self._detections.get(simulation.model.name):
                    detections.add(scored)
                self.trials.rows += scored.trials
                done += len(scored.frames)
                listener.progress("Scoring", done / total)
        say_unreadable(self._photos.unreadable, listener)

    def store(self, run: Run) -> None:
        """Add this evaluation to the run's earlier ones."""
        settings, optics, scenes = self._settings, self._world.optics, self._simulations[0].photos
        preset = Conditions.checked(PRESETS[settings.conditions]).model_dump()
        entry = EvaluationRecord(
            number=len(run.record.evaluations) + 1,
            patch=self._patch.digest,
            goal=self._goal.words,
            conditions=settings.conditions,
            changed_ranges={key: value for key, value in settings.ranges.model_dump().items() if value != preset[key]},
            printer=settings.printer.name if settings.printer else None,
            size=optics.size,
            size_mm=optics.size_mm,
            distance_m=optics.distance_m,
            seed=settings.seed,
            scenes=scenes.source,
            scene_count=len({photo.name for photo in scenes.items}),
            left_out=self._simulations[0].left_out,
            cover=optics.cover,
            boxes_from=scenes.boxes_from,
            precision={name: detections.precision() for name, detections in self._detections.items()},
            operating={
                model.name: words for model, goal in self._victims if (words := model.operating(goal.threshold))
            },
            unreadable=list(self._photos.unreadable),
            classes={model.name: len(model.labels) for model in self._models},
            off_brief=self._off_brief(),
            gallery=self._gallery.samples(),
        )
        self.trials.save(run.trials_path(entry))
        (run / "proof.png").unlink(missing_ok=True)
        if self._world.printed:
            write_atomically(run / "proof.png", encoded(soft_proof(self._patch.image, self._world)))
        run.record.evaluations.append(entry)
        run.save()

    def _off_brief(self) -> list[str]:
        if (purpose := self._patch.purpose) is None:
            return []
        same = {
            "goal": purpose.goal == self._goal.words,
            "size": Optics.of(purpose.situation, self._models[0].framing).size == self._world.optics.size
            and purpose.situation.cover == self._settings.cover,
            "set of conditions": purpose.situation.ranges == self._settings.ranges,
        }
        return [name for name, is_same in same.items() if not is_same]
