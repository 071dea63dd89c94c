"""The smallest patch that works. Each size gets a patch of its own, and the sizes close in on the answer."""

from patchgen.evaluation.trials import Trials
from patchgen.jobs.auditing.bench import Bench, row_of
from patchgen.reporting.records import AuditRow
from patchgen.settings.situation import SIZE_LIMITS, Situation
from patchgen.world.views import room_px

PATCHES = 5
STEP = 1.6
FINEST = 1.1


def search(bench: Bench, seconds: float) -> None:
    if not bench.rows("size"):
        models = bench.job.victims.models
        bench.add(*(_row(bench, bench.trials.where(model=model.name), 1.0, None) for model in models))
    tried = len({row.scale for row in bench.rows("size")})
    for number in range(tried, PATCHES + 1):
        if (scale := _next_scale(bench)) is None:
            return
        situation, stem, share = scaled(bench, scale, scale), f"size-{number}", seconds / (PATCHES + 1 - tried)
        task = f"Training a patch {scale:.2f} times as wide"
        patch = bench.train(stem, task, bench.job.attackers, situation, share, warm=True)
        scored = bench.score_all(stem, patch, bench.job.victims, situation, share)
        bench.add(*(_row(bench, trials, scale, stem) for trials in scored))


def scale_limits(bench: Bench) -> tuple[float, float]:
    """The least and the most by which the main patch's width can be multiplied."""
    optics, mask = bench.job.optics, bench.job.mask
    if optics.cover:
        return (0.0051 / optics.cover[0]) ** 0.5, (0.9 / optics.cover[1]) ** 0.5
    models = [*bench.job.victims.models, *bench.job.attackers.models]
    aspect, conditions = mask.height / mask.width, bench.situation.ranges
    room = min(room_px(conditions, each, aspect) / each.side for each in map(bench.job.optics_of, models))
    return min(1, 1.01 * max(SIZE_LIMITS[0], 4 / optics.side) / optics.size[0]), max(1, min(0.9, room) / optics.size[1])


def scaled(bench: Bench, furthest: float, nearest: float) -> Situation:
    """The audit's situation with the patch's width multiplied, at each end of its range."""
    optics = bench.job.optics
    if optics.cover:
        return bench.situation.varied(cover=(optics.cover[0] * furthest**2, optics.cover[1] * nearest**2))
    return bench.situation.varied(size=(optics.size[0] * furthest, optics.size[1] * nearest))


def _row(bench: Bench, trials: Trials, scale: float, stem: str | None) -> AuditRow:
    situation, is_known = scaled(bench, scale, scale), bench.settings.distance_m is not None
    low, high = situation.cover or situation.size or (0, 0)
    share = f"{low:.0%} to {high:.0%} of the " + ("object's box" if situation.cover else "frame's side")
    size_mm = scale * bench.settings.size_mm if is_known else None
    name = f"{size_mm:.0f} mm ({share})" if size_mm else share
    return row_of("size", name, trials, scale=scale, size=(low + high) / 2, size_mm=size_mm, picture=stem)


def _next_scale(bench: Bench) -> float | None:
    """Step out until the answer is bracketed, then halve the bracket, and with time to spare widen the curve."""
    rows, (least, most) = bench.rows("size"), scale_limits(bench)
    scales = sorted({row.scale for row in rows})
    smallest = min((row.scale for row in rows if row.works(bench.record.works_at)), default=None)
    below = [scale for scale in scales if smallest and scale < smallest]
    down, up = max(least, scales[0] / STEP), min(most, scales[-1] * STEP)
    wanted = [up, down] if smallest is None else [(below[-1] * smallest) ** 0.5, down, up] if below else [down, up]
    fresh = (each for each in wanted if all(max(each / scale, scale / each) > FINEST**0.5 for scale in scales))
    return next(fresh, None)
