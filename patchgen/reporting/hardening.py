"""The report of `harden`."""

from dataclasses import asdict
from typing import Any

from patchgen.errors import InputError
from patchgen.evaluation.intervals import Rate
from patchgen.reporting import plots
from patchgen.reporting.page import Page, columns
from patchgen.reporting.records import AlarmRecord
from patchgen.reporting.run import Run


class HardeningReport(Page):
    template = "hardening.html"

    def __init__(self, run: Run) -> None:
        assert run.record.hardening
        self.run, self.record = run, run.record.hardening
        if not self.record.rows:
            raise InputError(f"{run.folder} was stopped before it had results. Run it again with --overwrite.")
        self.attack = f"The attack: {self.record.attack}. Scored on held-out pictures from {self.record.scenes}."
        self.verdicts = [self._verdict()]

    def results(self) -> dict[str, Any]:
        rows = [
            {"source": "simulated", "model": self.record.model, **asdict(row.worst), **row.model_dump()}
            for row in self.record.rows
        ]
        return {"results": rows, "hardening": self.record.model_dump(exclude={"rows"})}

    def view(self) -> dict[str, Any]:
        return {"record": self.record, "reliability": _reliability}

    def details(self) -> list[str]:
        rows = [
            [
                *(row.defence, _share(row.accuracy), f"{row.latency_ms:.1f} ms"),
                *(*map(_share, (row.old, row.new, row.worst)), "gradients masked" * bool(row.masking)),
            ]
            for row in self.record.rows
        ]
        return columns([["defence", "clean accuracy", "latency", "old attack", "new attack", "worst", ""], *rows])

    def _verdict(self) -> str:
        bare, *defended = self.record.rows
        start = f"With no defence, the attack on {self.record.model} succeeds in {bare.worst} of cases."
        if bare.masking:
            return f"Inconclusive: the model masks its gradients, so a better attack would do more. {start}"
        helpful = [row for row in defended if not row.masking and (row.worst.high or 1) < (bare.worst.low or 0)]
        if not helpful:
            return f"No defence here clearly helps against an attacker who knows it. {start}"
        best = min(helpful, key=lambda row: row.worst.success or 0)
        return (
            f"Against an attacker who knows it, {best.defence} does best: this attack's success is {best.worst}, and "
            f"clean accuracy goes from {_share(bare.accuracy)} to {_share(best.accuracy)}. {start} "
            "A longer attack may do more."
        )


def _share(rate: Rate | None) -> str:
    return "n/a" if rate is None or rate.success is None else f"{rate.success:.0%}"


def _reliability(alarm: AlarmRecord) -> bytes:
    points = [(each.stated, each.attacks) for each in alarm.reliability]
    return plots.rates(
        "Stated probability of an attack", "Share that were attacks", {"held out": points}, diagonal=True
    )
