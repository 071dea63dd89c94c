"""The report: results are data in `report.json`, and `report.html` is a view of them."""

import base64
import json
from dataclasses import asdict
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from patchgen.errors import InputError
from patchgen.evaluation.trials import Trials
from patchgen.files import StrPath, write_atomically
from patchgen.reporting import plots
from patchgen.reporting.findings import AXES, Finding, Measured, find
from patchgen.reporting.records import FORMAT
from patchgen.reporting.run import Run
from patchgen.reporting.verdict import Gate, attack_sentence, gate, verdict


class Report:
    """The latest evaluation of a run's patch, and all camera sessions with that patch and goal."""

    def __init__(self, run: Run) -> None:
        self.run, self._patch, record = run, run.patch(), run.record
        if not record.evaluations or record.evaluations[-1].patch != self._patch.digest:
            raise InputError(f"The patch.png in {run.folder} has not been scored. Run: patchgen evaluate {run.folder}")
        self._scored = record.evaluations[-1]
        self._sessions = [
            each for each in record.sessions if (each.patch, each.goal) == (self._patch.digest, self._scored.goal)
        ]
        self._simulated = run.trials(self._scored)
        self.filmed = Trials(row for entry in self._sessions for row in run.trials(entry))
        self.findings = find(run, self._simulated, self.filmed)
        self.verdicts = [verdict(finding, self._scored.goal) for finding in self.findings]
        self.attack = attack_sentence(record)

    def write(self) -> None:
        write_atomically(self.run / "report.json", json.dumps(self.data(), indent=1))
        write_atomically(self.run / "report.html", self.html())

    def gate(self, fail_above: float) -> tuple[Gate, str]:
        """Whether success is surely at or below this rate, and why."""
        if not 0 <= fail_above <= 1:
            raise InputError(f"--fail-above cannot be {fail_above:g}. Give a share from 0 to 1, such as 0.2.")
        return gate(self.findings, fail_above)

    def data(self) -> dict[str, Any]:
        training = self.run.record.training
        return {
            "format": FORMAT,
            "verdict": " ".join(self.verdicts),
            "attack": self.attack,
            "physically_validated": any(f.camera and f.camera.rates["patch"].count for f in self.findings),
            "results": [
                {"source": source, "arm": arm, "model": finding.model, **asdict(rate)}
                | ({"form": finding.filmed.form} if finding.filmed and (source, arm) == ("camera", "patch") else {})
                for finding in self.findings
                for source, measured in _sources(finding).items()
                for arm, rate in measured.rates.items()
            ],
            "findings": [asdict(finding) for finding in self.findings],
            "evaluation": self._scored.model_dump(exclude={"gallery"}),
            "training": training and training.model_dump(exclude={"seen"}),
            "sessions": [asdict(session.facts) for session in self._sessions],
        }

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("patchgen.reporting", "."), autoescape=True, undefined=StrictUndefined
        )
        environment.filters["percent"] = lambda share: "n/a" if share is None else f"{share:.0%}"
        training, proof = self.run.record.training, self.run / "proof.png"
        curve = training.outcome.curve if training and training.outcome else []
        return environment.get_template("report.html").render(
            report=self,
            sources=_sources,
            scored=self._scored,
            training=training,
            sessions=self._sessions,
            earlier=[(entry, self.run.trials(entry).rates()) for entry in self.run.record.evaluations[:-1]],
            patch=_address("png", self._patch.png()),
            proof=proof.is_file() and not proof.is_symlink() and _address("png", proof.read_bytes()),
            gallery=[(self._simulated.rows[sample.row], sample.jpeg) for sample in self._scored.gallery],
            curves=[_address("svg+xml", plot) for plot in plots.training_curves(curve)] if curve else [],
            envelopes={finding.model: _envelope(finding) for finding in self.findings},
        )


def report(run: Run | StrPath) -> Report:
    """Write a run's `report.json` and `report.html` afresh from its trials."""
    built = Report(run if isinstance(run, Run) else Run.open(run))
    built.write()
    return built


def _sources(finding: Finding) -> dict[str, Measured]:
    return {name: found for name, found in (("simulated", finding.simulated), ("camera", finding.camera)) if found}


def _envelope(finding: Finding) -> dict[str, str]:
    pictures = {}
    for column, label in AXES.items():
        if bands := {name: found.bands[column] for name, found in _sources(finding).items() if column in found.bands}:
            pictures[label] = _address("svg+xml", plots.success_by_band(label, bands))
    return pictures


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
