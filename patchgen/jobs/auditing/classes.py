"""Which true classes are the most exposed, and which targets are the easiest."""

from collections import Counter, defaultdict
from dataclasses import replace

from patchgen.evaluation.trials import ARMS, Trials
from patchgen.jobs.auditing.bench import Bench, row_of
from patchgen.jobs.auditing.worst import worst_pose
from patchgen.jobs.subjects import Side
from patchgen.jobs.training import TrainingJob
from patchgen.models.labels import find_class, short_name
from patchgen.settings.audit import AuditSettings

SHOWN = 12
TARGETS = 4
WORST_SHARE = 0.25


def exposed(bench: Bench, _seconds: float) -> None:
    """From the main patch's own trials. With no label, a scene's class is the model's clean verdict."""
    for model in bench.job.victims.models:
        views = zip(*(bench.trials.where(model=model.name, arm=arm) for arm in ARMS), strict=True)
        by_class: dict[int, Trials] = defaultdict(Trials)
        for patch, control, clean in views:
            if (
                clean.eligible
                and model.labels
                and (index := clean.predicted if clean.truth is None else clean.truth) >= 0
            ):
                by_class[index].rows += [patch, control]
        named = {find_class(model.labels, name) for name in bench.settings.classes}
        rows = [
            row_of("class", short_name(model.labels[index]), trials)
            for index, trials in by_class.items()
            if index in named or not named
        ]
        rows.sort(key=lambda row: (row.patch.low or 0, row.patch.success or 0), reverse=True)
        bench.add(*rows[: len(named) or SHOWN])


def has_targets(job: TrainingJob[AuditSettings]) -> bool:
    """Unless the user names some, targets are tried where the attacker has a classifier with the victim's classes."""
    victim = job.victims.models[0]
    is_shared = all(each.labels == victim.labels for each in (*job.victims.models, *job.attackers.models))
    return bool(job.settings.targets) or (job.settings.untargeted and victim.kind == "classifier" and is_shared)


def targets(bench: Bench, seconds: float) -> None:
    if not has_targets(bench.job):
        return
    job, first, chosen = bench.job, bench.job.victims.models[0], _candidates(bench)
    wishes = {f"target-{index}": replace(job.wish, target=index, untargeted=False) for index in chosen}
    waiting = [stem for stem in wishes if not bench.rows("target", picture=stem)]
    choosing = {photo.name for photo in bench.choosing.items}
    for stem in waiting:
        attackers, victims = (Side.of(side.models, wishes[stem], first) for side in (job.attackers, job.victims))
        share, words = (1 - WORST_SHARE) * seconds / len(waiting), victims.goals[0].words
        patch = bench.train(stem, f"Training a patch to make it {words}", attackers, bench.situation, share)
        rows = []
        for trials in bench.score_all(stem, patch, victims, bench.situation, share):
            lead = Trials(row for row in trials if row.scene in choosing).rate().success or 0
            name = short_name(first.labels[int(stem.partition("-")[2])])
            rows.append(row_of("target", name, trials, goal=words, picture=stem, lead=lead))
        bench.add(*rows)
    for number, model in enumerate(job.victims.models):
        best = max(bench.rows("target", model=model.name), key=lambda row: row.lead)
        if not bench.rows("worst", model=model.name, picture=best.picture):
            (victim,) = Side.of([model], wishes[best.picture or ""], first)
            share = WORST_SHARE * seconds / len(job.victims.models)
            worst_pose(bench, f"worst-target-{number}", best.picture, victim, share)


def _candidates(bench: Bench) -> list[int]:
    """The classes that the untargeted patch and its control drive the model to are the nearest to hand."""
    model, choosing = bench.job.victims.models[0], {photo.name for photo in bench.choosing.items}
    if bench.settings.targets:
        return list(dict.fromkeys(find_class(model.labels, name) for name in bench.settings.targets))
    wrong = Counter(
        row.predicted for row in bench.trials.where(model=model.name, success=True) if row.scene in choosing
    )
    count = len(model.labels) if len(model.labels) <= TARGETS + 2 else TARGETS
    return list(dict.fromkeys([index for index, _ in wrong.most_common()] + list(range(len(model.labels)))))[:count]
