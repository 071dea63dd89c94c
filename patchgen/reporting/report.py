"""The report of a patch: from `train`, `evaluate`, `camera` or `audit`."""

from dataclasses import asdict
from typing import Any

from patchgen.reporting import plots
from patchgen.reporting.exposure import Exposure
from patchgen.reporting.findings import AXES, Finding, Measured, find
from patchgen.reporting.gate import Gate, gate
from patchgen.reporting.page import Page, address
from patchgen.reporting.run import Run
from patchgen.reporting.verdict import attack_sentence, verdict


class Report(Page):
    """The latest evaluation of a run's patch, all camera sessions with that patch and goal, and its audit."""

    template = "patch.html"

    def __init__(self, run: Run) -> None:
        self.run, self._patch, self.scored = run, run.patch(), run.scored()
        self.simulated = run.trials(self.scored)
        self.findings = find(run, self.simulated)
        self.verdicts = [verdict(finding, self.scored.goal) for finding in self.findings]
        self.attack = attack_sentence(run.record, self._patch)
        self.exposure = Exposure(audit) if (audit := run.audit()) else None

    def gate(self, fail_above: float) -> tuple[Gate, str]:
        return gate(self.findings, fail_above)

    def details(self) -> list[str]:
        return self.exposure.sentences() if self.exposure else []

    def results(self) -> dict[str, Any]:
        training = self.run.record.training
        return {
            "physically_validated": any(f.camera and f.camera.rates["patch"].count for f in self.findings),
            "results": [
                {"source": source, "arm": arm, "model": finding.model, **asdict(rate)}
                | ({"form": finding.filmed.form} if finding.filmed and (source, arm) == ("camera", "patch") else {})
                for finding in self.findings
                for source, measured in _sources(finding).items()
                for arm, rate in measured.rates.items()
            ],
            "findings": [asdict(finding) | {"doubts": finding.doubts} for finding in self.findings],
            "evaluation": self.scored.model_dump(exclude={"gallery"}),
            "training": training and training.model_dump(exclude={"seen"}),
            "sessions": [asdict(session.facts) for session in self.run.sessions()],
            "audit": self.exposure and self.exposure.data(),
        }

    def view(self) -> dict[str, Any]:
        training, proof = self.run.record.training, self.run / "proof.png"
        curve = training.outcome.curve if training and training.outcome else []
        return {
            "sources": _sources,
            "scored": self.scored,
            "training": training,
            "exposure": self.exposure,
            "sessions": self.run.sessions(),
            "earlier": [(entry, self.run.trials(entry).rates()) for entry in self.run.record.evaluations[:-1]],
            "patch": address("png", self._patch.png()),
            "proof": proof.is_file() and not proof.is_symlink() and address("png", proof.read_bytes()),
            "gallery": [(self.simulated.rows[sample.row], sample.jpeg) for sample in self.scored.gallery],
            "curves": plots.training_curves(curve) if curve else [],
            "envelopes": {
                each.model: _envelope(each) if each.camera or not self.exposure else {} for each in self.findings
            },
        }


def _sources(finding: Finding) -> dict[str, Measured]:
    return {name: found for name, found in (("simulated", finding.simulated), ("camera", finding.camera)) if found}


def _envelope(finding: Finding) -> dict[str, bytes]:
    pictures = {}
    for column in AXES:
        if bands := {name: found.bands[column] for name, found in _sources(finding).items() if column in found.bands}:
            pictures[plots.AXES[column]] = plots.success_by_band(column, bands)
    return pictures
