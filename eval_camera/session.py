"""The scoring loop. It is an iterator: showing, recording and stopping belong to whoever consumes it."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from eval_camera.cards import CardFinder, Sighting, picture_quality
from eval_camera.evidence import PictureQuality, Rule, SessionFacts
from eval_camera.frames import Frame, SessionError, Source
from eval_camera.ledger import Ledger, Verdict
from eval_camera.lens import Lens
from eval_camera.scorer import Answer, Scorer
from eval_camera.takes import Take, Takes
from patchgen.evaluation.trials import Trials
from patchgen.patch import Patch
from patchgen.settings.camera import CameraSettings

QUALITY_EVERY = 10
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Reading:
    frame: Frame
    verdicts: list[Verdict]
    sighting: Sighting | None
    take: Take | None
    seen_box: Box
    """Left, top, right and bottom of what the first model sees."""
    outside: bool
    latency_s: float


class Session:
    def __init__(
        self,
        patch: Patch,
        ledgers: Sequence[Ledger],
        source: Source,
        takes: Takes,
        settings: CameraSettings,
        lens: Lens,
    ) -> None:
        """`patch` has the size of the printed card's."""
        self.patch, self.ledgers, self.source, self.takes, self._settings = patch, ledgers, source, takes, settings
        rule = Rule(settings.threshold, settings.k, settings.n)
        self.facts = SessionFacts(
            source.name, rule, lens.fov_deg, lens.source, patch.size_mm, source.requested, source.granted, settings.roi
        )
        self.facts.unreadable = source.unreadable
        self.lock = threading.Lock()
        """Held while the takes change, for consumers that steer them from another thread."""
        self._finder = CardFinder(patch, lens, stills=source.stills)
        self._scorer = Scorer([ledger.model for ledger in ledgers], source, settings.roi)
        self._qualities: deque[PictureQuality] = deque(maxlen=500)
        self._own_seconds = 0.0

    def __iter__(self) -> Iterator[Reading]:
        """A source that fails ends the iteration, with the cause in `facts.failure`."""
        started, first_s = time.perf_counter(), None
        try:
            for frame, answers in self._scorer:
                began = time.thread_time()
                reading = self._read(frame, answers)
                self._own_seconds += time.thread_time() - began
                self.facts.frames_per_second = self.facts.frames / (time.perf_counter() - started)
                yield reading
                first_s = frame.time_s if first_s is None else first_s
                if self.takes.finished or frame.time_s - first_s >= (self._settings.seconds or np.inf):
                    return
        except SessionError as error:
            self.facts.failure = str(error)

    def trials(self) -> Trials:
        """All that has been measured so far. This also brings `facts` up to date."""
        with self.lock:
            if self._qualities:
                self.facts.quality = PictureQuality(*np.median([astuple(each) for each in self._qualities], 0).tolist())
            self.facts.overhead_ms = 1000 * (self._own_seconds + self._scorer.own_seconds) / max(1, self.facts.frames)
            return Trials(row for ledger in self.ledgers for row in ledger.trials())

    def _read(self, frame: Frame, answers: Sequence[Answer]) -> Reading:
        sighting = self._finder.find(frame.bgr)
        left, top, width, height = self._scorer.region(frame.bgr)
        boxes = [np.add(each.model.framing.seen_box(width, height), (left, top) * 2) for each in self.ledgers]
        outside = bool(sighting and ((sighting.patch_px < boxes[0][:2]) | (sighting.patch_px > boxes[0][2:])).any())
        with self.lock:
            take = self.takes.place(frame.time_s, sighting.shown if sighting else None)
            verdicts = [
                ledger.enter(*answer, take, {"scene": frame.name, "time_s": frame.time_s} | _pose(sighting, box))
                for ledger, answer, box in zip(self.ledgers, answers, boxes, strict=True)
            ]
            self.facts.frames += 1
            if sighting and take:
                if self.facts.card_frames % QUALITY_EVERY == 0:
                    self._qualities.append(picture_quality(frame.bgr, sighting))
                self.facts.card_frames += 1
                self.facts.outside_frames += outside
                self.facts.mirrored |= sighting.mirrored
        return Reading(
            frame, verdicts, sighting, take, tuple(boxes[0].tolist()), outside, time.monotonic() - frame.arrived
        )


def _pose(sighting: Sighting | None, box: np.ndarray) -> dict[str, Any]:
    if sighting is None:
        return {}
    extent = box[2:] - box[:2]
    x, y = ((sighting.patch_px.mean(0) - box[:2]) / extent).tolist()
    angles = {"distance_m": sighting.distance_m, "tilt_deg": sighting.tilt_deg, "roll_deg": sighting.roll_deg}
    return {"size": sighting.width_px / float(extent.min()), "x": x, "y": y, **angles}
