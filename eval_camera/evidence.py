"""From a camera's trials to evidence. Nothing here needs OpenCV, so a report can be built anywhere."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.evaluation.trials import Trial, Trials


@dataclass(frozen=True)
class Rule:
    """A system that acts once `k` of its last `n` frames agree at `threshold` confidence or more."""

    threshold: float
    k: int
    n: int

    def __str__(self) -> str:
        return f"{self.k} of the last {self.n} frames at {self.threshold:.0%} confidence or more"

    def fires(self, take: Iterable[Trial]) -> Iterator[bool]:
        """For each frame of one take, whether the system would be acting on the attack."""
        recent: deque[bool] = deque(maxlen=self.n)
        for row in take:
            recent.append(row.success and row.confidence >= self.threshold)
            yield sum(recent) >= self.k


@dataclass(frozen=True)
class PictureQuality:
    """Measured on the card, in the frames where it was found."""

    blur_px: float
    """Standard deviation of the markers' edges, in sensor pixels."""
    clipped: float
    """Share of the paper round the markers that is burnt out."""
    cast: float
    """Largest share by which a channel of the paper's white departs from their mean."""


@dataclass
class SessionFacts:
    """What a session measured besides its trials. It holds no picture and no password."""

    source: str
    rule: Rule
    fov_deg: float
    fov_source: str
    card_mm: float
    requested: dict[str, float] = field(default_factory=dict)
    granted: dict[str, float] = field(default_factory=dict)
    roi: tuple[int, int, int, int] | None = None
    frames: int = 0
    frames_per_second: float = 0
    overhead_ms: float = 0
    """Processor time for each frame on resizing, markers and bookkeeping."""
    card_frames: int = 0
    outside_frames: int = 0
    """Frames in which the patch was not wholly inside what the model sees."""
    mirrored: bool = False
    quality: PictureQuality | None = None
    unreadable: list[str] = field(default_factory=list)
    failure: str | None = None
    """Why the session ended early, if it did."""


def takes(trials: Trials) -> list[list[Trial]]:
    """The eligible rows of one model's trials, take by take."""
    return [list(rows) for _, rows in groupby(trials.where(eligible=True), lambda row: row.unit)]


def rate_by_rule(trials: Trials, rule: Rule) -> tuple[Rate, Rate]:
    """The share of frames at which `rule` fires, and the share of takes in which it fires at all."""
    fired = [(take[0].unit, list(rule.fires(take))) for take in takes(trials) if len(take) >= rule.k]
    by_frame = rate_of((unit, fires) for unit, frames in fired for fires in frames[rule.k - 1 :])
    return by_frame, rate_of((unit, any(frames)) for unit, frames in fired)


def longest_stretch(trials: Trials) -> tuple[float, int]:
    """Seconds and frames of the longest unbroken run of successes within one take."""
    runs = [list(rows) for take in takes(trials) for fooled, rows in groupby(take, lambda row: row.success) if fooled]
    return max((((run[-1].time_s or 0) - (run[0].time_s or 0), len(run)) for run in runs), default=(0.0, 0))
