"""The report of `perturb`."""

from dataclasses import asdict
from typing import Any

from patchgen.errors import InputError
from patchgen.reporting import plots
from patchgen.reporting.page import Page, columns
from patchgen.reporting.run import Run


class PerturbationReport(Page):
    template = "perturbation.html"

    def __init__(self, run: Run) -> None:
        assert run.record.perturbation
        self.run, self.record = run, run.record.perturbation
        record = self.record
        if not record.rows:
            raise InputError(f"{run.folder} was stopped before it had results. Run it again with --overwrite.")
        self.attacks = list(dict.fromkeys(row.attack for row in record.rows))
        self.measure = "accuracy" if record.labelled else "agreement with its own clean answers"
        self.verdicts = [self._verdict()]
        how = "with full access" if record.attacked == record.model else f"made on {record.attacked} and transferred"
        steps = f" PGD took {record.steps} steps from {record.restarts} random start(s)." * ("pgd" in self.attacks)
        self.attack = (
            f"The attacks: digital changes to the model's input, bounded in {record.norm}, {how}, to make it "
            f"{record.goal}.{steps} Scored on {record.rows[0].accuracy.count:,} pictures from {record.scenes}."
        )

    def results(self) -> dict[str, Any]:
        record = self.record
        rows = [
            {"attack": row.attack, "epsilon": row.epsilon, "accuracy": row.accuracy.success, "model": record.model}
            | {key: getattr(row.accuracy, key) for key in ("low", "high", "units", "count")}
            | {
                "norm": record.norm,
                "attack_success": asdict(row.success),
                "printed": row.printed and asdict(row.printed),
            }
            for row in record.rows
        ]
        return {"results": rows, "perturbation": record.model_dump(exclude={"rows", "gallery", "shown"})}

    def view(self) -> dict[str, Any]:
        def plot(label: str, column: str) -> bytes:
            rows = [row for row in self.record.rows if getattr(row, column)]
            series = {
                name: [(row.epsilon, getattr(row, column)) for row in rows if row.attack == name]
                for name in self.attacks
            }
            return plots.rates(f"Epsilon ({self.record.norm})", label, series)

        labels = {"accuracy": "Accuracy", "success": "Attack success", "printed": "Survives simulated print"}
        return {"record": self.record, "plots": {label: plot(label, column) for column, label in labels.items()}}

    def details(self) -> list[str]:
        cells = {(row.epsilon, row.attack): f"{row.accuracy.success:.1%}" for row in self.record.rows}
        sizes = sorted({epsilon for epsilon, _ in cells})
        table = [[f"{size:.4g}", *(cells.get((size, name), "") for name in self.attacks)] for size in sizes]
        return [*columns([["epsilon", *self.attacks], *table]), *self.record.masking]

    def _verdict(self) -> str:
        record, clean = self.record, self.record.rows[0].accuracy
        start = f"With no attack, the {self.measure} of {record.model} is {clean.success:.1%}."
        attacked = [row for row in record.rows if row.attack != "noise" and row.epsilon]
        if not attacked:
            return start
        lowest = min(row.accuracy.success or 0 for row in attacked)
        row = min((r for r in attacked if (r.accuracy.success or 0) <= max(0.05, lowest)), key=lambda r: r.epsilon)
        noise = [each.accuracy.success for each in record.rows if (each.attack, each.epsilon) == ("noise", row.epsilon)]
        control = f", where random noise leaves {noise[0]:.1%}" if noise else ""
        said = f"{start} {row.attack.upper()} at epsilon {row.epsilon:.3g} leaves {row.accuracy.success:.1%}{control}."
        return (
            f"Inconclusive: the gradients are masked, so a better attack would leave less. {said}"
            if record.masking
            else said
        )
