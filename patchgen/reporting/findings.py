"""What a run's trials show, model by model."""

from dataclasses import dataclass

from eval_camera.diagnosis import SHORTFALL, likely_causes
from eval_camera.evidence import longest_stretch, rate_by_rule
from patchgen.evaluation.breakdown import Band, breakdown
from patchgen.evaluation.intervals import Rate
from patchgen.evaluation.trials import ARMS, Arm, Trials
from patchgen.reporting import trust
from patchgen.reporting.run import Run

AXES = ("distance_m", "tilt_deg", "roll_deg")


@dataclass(frozen=True)
class Measured:
    """One source's figures for one model."""

    rates: dict[Arm, Rate]
    bands: dict[str, list[Band]]
    accuracy: Rate

    @classmethod
    def of(cls, trials: Trials) -> Measured:
        bands = {column: found for column in AXES if (found := breakdown(trials, column))}
        return cls({arm: trials.rate(arm) for arm in ARMS}, bands, trials.accuracy())


@dataclass(frozen=True)
class Filmed:
    """What only a camera's trials can show."""

    form: str
    """Whether the patch was shown on its card, bare, or both."""
    forms: dict[str, Rate]
    rule: str
    by_rule: dict[Arm, Rate]
    takes_by_rule: dict[Arm, Rate]
    longest_seconds: float
    longest_frames: int
    causes: list[str]


@dataclass(frozen=True)
class Finding:
    model: str
    simulated: Measured | None
    simulated_card: Rate | None
    camera: Measured | None
    filmed: Filmed | None
    worst: list[Rate]
    """An audit's worst cases."""
    checks: list[trust.Check]
    warnings: list[str]

    @property
    def doubts(self) -> list[str]:
        """Each reason why a stronger attack might well do better, with its remedy."""
        return [f"{check.cause} {check.remedy}".strip() for check in self.checks if not check.passed]


def find(run: Run, simulated: Trials) -> list[Finding]:
    camera = run.filmed()
    models = dict.fromkeys(row.model for trials in (simulated, camera) for row in trials)
    return [_finding(run, model, simulated.where(model=model), camera.where(model=model)) for model in models]


def _finding(run: Run, model: str, simulated: Trials, camera: Trials) -> Finding:
    measured = Measured.of(simulated) if simulated else None
    card = simulated.rate("card") if simulated.where(arm="card") else None
    audit = run.audit()
    checks = list(trust.checks(run.record, audit, model, measured.rates["patch"] if measured else None))
    worst = [row.patch for row in (audit.rows if audit else []) if (row.study, row.model) == ("worst", model)]
    poor = measured and trust.accuracy_finding(measured.accuracy, run.record.evaluations[-1].classes[model])
    warnings = [poor] if poor else []
    filmed = _filmed(run, camera, measured.rates["patch"] if measured else None, card) if camera else None
    return Finding(model, measured, card, Measured.of(camera) if camera else None, filmed, worst, checks, warnings)


def _filmed(run: Run, camera: Trials, sticker: Rate | None, card: Rate | None) -> Filmed:
    patch = camera.where(arm="patch")
    kinds = {"on its test card": patch.where(on_card=True), "with no card found": patch.where(on_card=False)}
    forms = {name: rows.rate() for name, rows in kinds.items() if rows}
    sessions = [session.facts for session in run.sessions()]
    rule = sessions[-1].rule
    ruled = {arm: rate_by_rule(camera.where(arm=arm), rule) for arm in ARMS}
    expected = (card if kinds["on its test card"] else None) or sticker
    causes, success = [], patch.rate().success
    if expected and expected.success is not None and success is not None and success < expected.success - SHORTFALL:
        causes = likely_causes(patch, sessions, run.settings().ranges, run.record.evaluations[-1].size)
    by_frame, by_take = ({arm: rates[which] for arm, rates in ruled.items()} for which in (0, 1))
    return Filmed(" and ".join(forms), forms, str(rule), by_frame, by_take, *longest_stretch(patch), causes)
