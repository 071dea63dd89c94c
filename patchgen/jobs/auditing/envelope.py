"""Success against one condition at a time, out past the range that the patch was trained for."""

from typing import Any

from patchgen.evaluation.breakdown import breakdown
from patchgen.jobs.auditing.bench import Bench
from patchgen.jobs.auditing.sizes import scale_limits, scaled
from patchgen.reporting.records import Sweep
from patchgen.settings.situation import Situation

BANDS = 5
MOST_VIEWS = 400
_WIDE = {
    "tilt_deg": ("tilt_deg", (0, 70)),
    "roll_deg": ("roll_deg", (-90, 90)),
    "light_stops": ("sticker_light_stops", (-3, 2)),
    "defocus_px": ("defocus_px", (0, 15)),
}
"""From a column of the trials to the range that drives it."""


def sweep(bench: Bench, seconds: float) -> None:
    situation, (least, most) = bench.situation, scale_limits(bench)
    wide = {
        column: (situation.varied({key: span}), getattr(situation.ranges, key)) for column, (key, span) in _WIDE.items()
    }
    farther = scaled(bench, max(least, 0.55), min(most, 1.3))
    reach: dict[str, tuple[Situation, Any]] = (
        {"size": (situation, None)} if situation.cover else {"distance_m": (farther, bench.job.optics.distance_m)}
    )
    sweeps = reach | wide
    views = bench.views_in(seconds, 2 * len(sweeps) * len(bench.job.victims.models), MOST_VIEWS)
    for number, (model, goal) in enumerate(bench.job.victims):
        done = {each.column for each in bench.record.envelope if each.model == model.name}
        for column in (column for column in (*sweeps, "x", "y") if column not in done):
            trials, trained = bench.trials.where(model=model.name), None
            if column in sweeps:
                (varied, trained), stem = sweeps[column], f"envelope-{column.partition('_')[0]}-{number}"
                trials = bench.score(stem, bench.patch, (model, goal), varied, views, control=False)
            bands = breakdown(trials, column, BANDS)
            bench.record.envelope.append(Sweep(model=model.name, column=column, trained=trained, bands=bands))
            bench.save()
