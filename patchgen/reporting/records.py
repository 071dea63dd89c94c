"""What `run.json` holds: the facts of a run that are neither settings nor trials."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from eval_camera.evidence import SessionFacts
from patchgen.attacks.outcome import Outcome

FORMAT = 1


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


class Sample(Record):
    """One view of the gallery."""

    row: int
    """Its row in the evaluation's trials."""
    jpeg: Annotated[str, Field(pattern="^[A-Za-z0-9+/=]*$")]
    """The frame, in base 64."""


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


class SessionRecord(Record):
    number: int
    patch: str
    goal: str
    facts: SessionFacts


class RunRecord(Record):
    format: Literal[1] = 1
    training: TrainingRecord | None = None
    """None for a patch that came from elsewhere."""
    evaluations: list[EvaluationRecord] = []
    sessions: list[SessionRecord] = []
    card_mm: float | None = None
    """The patch's width on the test cards that were last laid out."""
