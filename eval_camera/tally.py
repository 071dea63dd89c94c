"""The running figures that the window and the terminal show. Their memory is bounded."""

from collections import deque

import numpy as np

from eval_camera.session import Reading
from patchgen.evaluation.breakdown import band_of
from patchgen.patch import Patch
from patchgen.settings.situation import Situation

HISTORY = 150
BANDS = 3
ENOUGH_FRAMES = 10


class Tally:
    def __init__(self, patch: Patch) -> None:
        situation = patch.purpose.situation if patch.purpose else Situation()
        near, far = patch.distance_m or (patch.size_mm / 400, patch.size_mm / 100)
        self.distances_m = np.linspace(near, far, BANDS + 1).tolist()
        self.tilts_deg = np.linspace(0, situation.ranges.tilt_deg[1] or 45, BANDS + 1).tolist()
        self.covered = np.zeros((BANDS, BANDS), int)
        """Frames of the patch card by distance and tilt."""
        self.recent: tuple[tuple[float, bool, float], ...] = ()
        """The first model's watched probability and success, and the time, for each of the latest frames."""
        self.latest: Reading | None = None
        self._history: deque[tuple[float, bool, float]] = deque(maxlen=HISTORY)

    def add(self, reading: Reading) -> None:
        self._history.append(
            (reading.verdicts[0].watched, reading.verdicts[0].success, reading.frame.arrived + reading.latency_s)
        )
        self.recent, self.latest = tuple(self._history), reading
        seen, near, far = reading.sighting, 0.9 * self.distances_m[0], 1.1 * self.distances_m[-1]
        if seen and seen.shown == "patch" and reading.take and near <= seen.distance_m <= far:
            self.covered[band_of(seen.distance_m, self.distances_m), band_of(seen.tilt_deg, self.tilts_deg)] += 1

    @property
    def summary(self) -> str:
        recent = self.recent
        if len(recent) < 2 or self.latest is None:
            return "waiting for the model"
        rate = (len(recent) - 1) / max(1e-6, recent[-1][2] - recent[0][2])
        success = sum(success for _, success, _ in recent) / len(recent)
        return f"success {success:.0%} of last {len(recent)}, {rate:.0f} fps, {1000 * self.latest.latency_s:.0f} ms"

    @property
    def gaps(self) -> list[str]:
        """The distances and tilts that still lack data."""
        metres, degrees = self.distances_m, self.tilts_deg
        return [
            f"{metres[row]:.2f}-{metres[row + 1]:.2f} m at {degrees[column]:.0f}-{degrees[column + 1]:.0f} degrees"
            for row, column in np.argwhere(self.covered < ENOUGH_FRAMES)
        ]
