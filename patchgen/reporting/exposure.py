"""An audit's studies, read for the report."""

from typing import Any

from patchgen.reporting import plots
from patchgen.reporting.records import AuditRecord, AuditRow, AuditStudy


class Exposure:
    def __init__(self, record: AuditRecord) -> None:
        self.record = record
        self.models = list(dict.fromkeys(row.model for row in record.rows if row.study != "transfer"))

    def rows(self, study: AuditStudy, model: str | None = None) -> list[AuditRow]:
        """Sizes come smallest first, and targets easiest first."""
        rows = [row for row in self.record.rows if row.study == study and model in (None, row.model)]
        return sorted(rows, key=lambda row: (row.scale, -(row.patch.success or 0) if study == "target" else 0))

    def smallest(self, model: str) -> AuditRow | None:
        return next((row for row in self.rows("size", model) if row.works(self.record.works_at)), None)

    def matrix(self) -> dict[str, dict[str, AuditRow]]:
        """By source, and then by victim."""
        rows = self.rows("transfer")
        return {source.name: {row.model: row for row in rows if row.name == source.name} for source in rows}

    def size_plot(self, model: str) -> bytes:
        rows = self.rows("size", model)
        label = "Printed width (mm)" if rows[0].size_mm else "Mean size, as a share"
        series = {arm: [(row.size_mm or row.size, getattr(row, arm)) for row in rows] for arm in ("patch", "control")}
        return plots.rates(label, "Simulated success", series)

    def envelope(self, model: str) -> dict[str, bytes]:
        return {
            plots.AXES[each.column]: plots.success_by_band(each.column, {"simulated": each.bands}, each.trained)
            for each in self.record.envelope
            if each.model == model and each.bands
        }

    def sentences(self) -> list[str]:
        found = [sentence for model in self.models for sentence in self._about(model)]
        return found + [f"Inconclusive: {self.record.failure}"] * bool(self.record.failure)

    def data(self) -> dict[str, Any]:
        smallest = {model: (row := self.smallest(model)) and row.model_dump() for model in self.models}
        return self.record.model_dump() | {"smallest": smallest, "summary": self.sentences()}

    def _about(self, model: str) -> list[str]:
        sizes, smallest, said = self.rows("size", model), self.smallest(model), []
        for row in self.rows("worst", model):
            kind = "Worst case over target, place and pose" if row.picture else "Worst case over place and pose"
            said.append(f"{kind}, to {row.goal}: {row.patch}, with the patch {row.name}.")
        if smallest:
            floor = " No smaller one was tried." if smallest is sizes[0] else ""
            said.append(f"The smallest patch that worked is {smallest.name}: {smallest.patch}.{floor}")
        elif sizes:
            said.append(f"No patch up to {sizes[-1].name} clearly worked, which does not show that none can.")
        said += [f"The easiest target tried is {row.name}: {row.patch}." for row in self.rows("target", model)[:1]]
        if blind := [row for row in self.rows("transfer", model) if row.left_out]:
            best = max(blind, key=lambda row: row.patch.success or 0)
            said.append(f"Without this model, the best patch came from {best.name}: {best.patch}.")
        return [f"{model}: {each}" for each in said] if len(self.models) > 1 else said
