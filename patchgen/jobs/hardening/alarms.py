"""How well the detecting defence did on held-out frames."""

import statistics

from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.evaluation.trials import Arm, Trials
from patchgen.reporting.records import AlarmRecord, ReliabilityBin

BINS = 5


def alarm_record(photos: Trials, old: Trials, new: Trials) -> AlarmRecord:
    """Reliability is over the old attack's frames and their clean twins, so that attacks are half of all."""
    twins = [row for row in old if row.arm in ("patch", "clean")]
    bins = ([row for row in twins if min(BINS - 1, int(BINS * (row.suspicion or 0))) == place] for place in range(BINS))
    return AlarmRecord(
        photos=_raised(photos, "clean"),
        clean=_raised(old, "clean"),
        control=_raised(old, "control"),
        old=_raised(old, "patch"),
        new=_raised(new, "patch"),
        reliability=[
            ReliabilityBin(
                stated=statistics.mean(row.suspicion or 0 for row in rows),
                attacks=rate_of((row.unit, row.arm == "patch") for row in rows),
            )
            for rows in bins
            if rows
        ],
    )


def _raised(trials: Trials, arm: Arm) -> Rate:
    return rate_of((row.unit, bool(row.alarm)) for row in trials.where(arm=arm))
