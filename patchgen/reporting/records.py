"""What `run.json` holds: the facts of a run that are neither settings nor trials."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from eval_camera.evidence import SessionFacts
from patchgen.attacks.outcome import Outcome
from patchgen.evaluation.breakdown import Band
from patchgen.evaluation.intervals import Rate
from patchgen.evaluation.precision import Precision
from patchgen.evaluation.trials import Arm

FORMAT = 1
Base64 = Annotated[str, Field(pattern="^[A-Za-z0-9+/=]*$")]
AuditStudy = Literal["size", "target", "worst", "class", "transfer"]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class TrainingRecord(Record):
    models: list[str]
    goal: str
    scenes: str
    scene_count: int
    unreadable: list[str]
    seen: list[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]]
    """Fingerprints of the training scenes."""
    distance_m: tuple[float, float]
    budget: str
    outcome: Outcome | None = None
    """None until training has saved a patch."""
    larger_patch_success: dict[str, float] = {}
    """For each model, what the same attack achieved with a far larger patch. It is tried only after a low result."""
    thresholds: dict[str, float] = {}


class Sample(Record):
    """One view of the gallery."""

    row: int
    """Its row in the evaluation's trials."""
    jpeg: Base64


class EvaluationRecord(Record):
    number: int
    patch: str
    """Digest of the patch that was scored."""
    goal: str
    conditions: str
    changed_ranges: dict[str, Any]
    printer: str | None
    size: tuple[float, float]
    size_mm: float
    distance_m: tuple[float, float]
    seed: int
    scenes: str
    scene_count: int
    left_out: int
    """Scenes that were not scored because training saw them, or ones like them."""
    unreadable: list[str]
    classes: dict[str, int]
    """How many classes each model has."""
    off_brief: list[str]
    """Which of goal, size and conditions differ from training's."""
    gallery: list[Sample] = []
    cover: tuple[float, float] | None = None
    boxes_from: str | None = None
    precision: dict[str, dict[Arm, Precision]] = {}
    """For each detector."""
    operating: dict[str, str] = {}
    """For each model with a threshold, a sentence on it."""


class SessionRecord(Record):
    number: int
    patch: str
    goal: str
    facts: SessionFacts


class AuditRow(Record):
    """One patch on one model, in one of an audit's studies."""

    study: AuditStudy
    name: str
    """The size, target, pose, class or source."""
    model: str
    patch: Rate
    control: Rate
    goal: str = ""
    picture: Annotated[str, Field(pattern="^[a-z0-9-]+$")] | None = None
    """The stem of its patch's file, if that is not the main patch."""
    scale: float = 1
    """Its width over the main patch's."""
    size: float = 0
    size_mm: float | None = None
    lead: float = 0
    """A target's success on the scenes on which the attacker chooses."""
    left_out: bool = False

    def works(self, least: float) -> bool:
        clear = self.patch.low is None or self.patch.low > (self.control.high or 0)
        return (self.patch.success or 0) >= least and clear


class Sweep(Record):
    model: str
    column: Annotated[str, Field(pattern="^(distance_m|size|tilt_deg|roll_deg|light_stops|defocus_px|x|y)$")]
    trained: tuple[float, float] | None
    bands: list[Band]


class AuditRecord(Record):
    works_at: float
    patch: str = ""
    """Digest of the main patch."""
    seconds: float = 0
    planned: list[str] = []
    done: list[str] = []
    failure: str | None = None
    """Why no patch could be trained."""
    accuracy: dict[str, Rate] = {}
    rows: list[AuditRow] = []
    envelope: list[Sweep] = []


class PixelRow(Record):
    attack: str
    epsilon: float
    accuracy: Rate
    success: Rate
    printed: Rate | None = None


class Triptych(Record):
    before: str
    after: str
    pictures: Annotated[list[Base64], Field(min_length=3, max_length=3)]


class PerturbationRecord(Record):
    model: str
    attacked: str
    """The model whose gradient was followed."""
    goal: str
    norm: str
    steps: int
    restarts: int
    scenes: str
    labelled: bool
    unreadable: list[str]
    finished: bool = True
    rows: list[PixelRow] = []
    masking: list[str] = []
    shown: PixelRow | None = None
    gallery: list[Triptych] = []


class CertificateRecord(Record):
    covers: str
    abstained: Rate
    accuracy: dict[str, Rate]


class ReliabilityBin(Record):
    stated: float
    attacks: Rate


class AlarmRecord(Record):
    """How often the alarm was raised."""

    photos: Rate
    clean: Rate
    """The same photos through the simulated camera."""
    control: Rate
    old: Rate
    new: Rate
    reliability: list[ReliabilityBin]


class DefenceRow(Record):
    defence: str
    accuracy: Rate
    latency_ms: float
    control: Rate | None
    old: Rate
    new: Rate | None
    attacked_accuracy: Rate | None
    """Under the worse attack, if it is untargeted."""
    masking: list[str]
    certificate: CertificateRecord | None
    alarm: AlarmRecord | None

    @property
    def worst(self) -> Rate:
        return max(self.old, self.new or self.old, key=lambda rate: rate.success or 0)


class HardeningRecord(Record):
    model: str
    attack: str
    scenes: str
    labelled: bool
    unreadable: list[str]
    rows: list[DefenceRow] = []


class RunRecord(Record):
    format: Literal[1] = 1
    training: TrainingRecord | None = None
    """None for a patch that came from elsewhere."""
    evaluations: list[EvaluationRecord] = []
    sessions: list[SessionRecord] = []
    card_mm: float | None = None
    """The patch's width on the test cards that were last laid out."""
    audit: AuditRecord | None = None
    perturbation: PerturbationRecord | None = None
    hardening: HardeningRecord | None = None

    @property
    def fits(self) -> bool:
        """Whether the run is one that may fit weights, and has no patch of its own."""
        return bool(self.perturbation or self.hardening)
