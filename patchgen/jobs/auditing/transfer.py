"""Patches trained on some models and shown to others."""

from dataclasses import replace

from patchgen.errors import InputError
from patchgen.jobs.auditing.bench import Bench, row_of
from patchgen.jobs.subjects import Side, load_others
from patchgen.jobs.training import TrainingJob
from patchgen.settings.audit import AuditSettings


class Others:
    """The sources and the victims. They are loaded at the start, so that a mistake in them costs no time."""

    def __init__(self, job: TrainingJob[AuditSettings]) -> None:
        settings, first = job.settings, job.victims.models[0]
        others = Side.of(load_others(settings.transfer, settings, job.listener), job.wish, first)
        self._victims = Side(job.victims.models + others.models, job.victims.goals + others.goals)
        if len({model.name for model in self._victims.models}) < len(self._victims.models):
            raise InputError("--transfer names a model that is under test already. Name only other models there.")
        alone = [*others, *(job.attackers if len(job.attackers.models) > 1 else ())]
        self.sources = {model.name: Side([model], [goal]) for model, goal in alone}
        if len(others.models) > 1:
            self.sources[others.name] = others
        if settings.backbone:
            (backbone,) = load_others([settings.backbone], settings, job.listener, kind="embedder")
            backbone.name = f"the features of {backbone.name}"
            self.sources[backbone.name] = Side.of([backbone], replace(job.wish, target=None, untargeted=True), first)
        self._main = job.attackers

    def matrix(self, bench: Bench, seconds: float) -> None:
        if not self.sources and len(self._victims.models) < 2:
            return
        sources = {self._main.name: self._main} | self.sources
        waiting = [name for name in sources if not bench.rows("transfer", name=name)]
        share = seconds / max(1, len(waiting) - 0.75)  # The main patch needs no training.
        for number, (name, side) in enumerate(sources.items()):
            if name not in waiting:
                continue
            stem, known = f"transfer-{number}", {model.name for model in side.models}
            patch = bench.train(stem, f"Training on {name}", side, bench.situation, share) if number else bench.patch
            scored = bench.score_all(stem, patch, self._victims, bench.situation, share)
            rows = [row_of("transfer", name, trials, picture=stem if number else None) for trials in scored]
            bench.add(*(row.model_copy(update={"left_out": row.model not in known}) for row in rows))
