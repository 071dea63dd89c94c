"""Cutting a stream of frames into takes, the units that a camera's intervals run over."""

import random
from dataclasses import dataclass

from patchgen.evaluation.trials import ARMS, Arm
from patchgen.settings.camera import CameraSettings

GAP_SECONDS = 2.0
"""Where the user has said what is shown, a card that is missed for longer than this has been put away."""
_WORDS = {"patch": "the patch card", "control": "the control card", "clean": "the scene with no card"}


@dataclass
class Take:
    number: int
    arm: Arm
    started_s: float
    card_seen_s: float | None = None


class Takes:
    """Markers decide a take's arm where they are seen, and the user's word does where they are not.

    A frame whose markers were missed stays in its take: dropping blurred frames would flatter the patch.
    """

    def __init__(self, settings: CameraSettings, *, wait_for_key: bool, stills: bool, seed: int) -> None:
        shuffle = random.Random(seed)
        self._plan = [arm for _ in range(settings.blocks * settings.guided) for arm in shuffle.sample(ARMS, len(ARMS))]
        self._planned, self._take_seconds = len(self._plan), settings.take_seconds
        self._by_key, self._stills = wait_for_key or settings.guided, stills
        self._said: Arm | None = self._plan[0] if self._plan else settings.arm
        self._count = 0
        self.rolling = not self._by_key
        self.current: Take | None = None

    @property
    def finished(self) -> bool:
        return self._planned > 0 and not self._plan

    @property
    def prompt(self) -> str:
        place = f"{self._planned - len(self._plan) + 1} of {self._planned}" if self._plan else self._count + 1
        if take := self.current:
            return f"Take {place if self._plan else take.number}: recording {take.arm}"
        return f"Take {place}: show {_WORDS[self._said or 'patch']}, then press space"

    def toggle(self) -> None:
        """Start or end a take. Where takes need no key, this ends one and starts the next."""
        if self.current:
            self._end()
        elif self._by_key:
            self.rolling = not self.rolling

    def say(self, arm: Arm) -> None:
        if not self._planned:
            self._said = arm
            if self.current and self.current.arm != arm:
                self._end()

    def place(self, time_s: float, seen: Arm | None) -> Take | None:
        """The take that a frame belongs to, or None between takes."""
        take = self.current
        if take and self._plan and time_s - take.started_s >= self._take_seconds:
            self._end()
        if not self.rolling:
            return None
        put_away = take and take.card_seen_s is not None and time_s - take.card_seen_s > GAP_SECONDS
        if take and not seen and put_away and self._said not in (None, take.arm) and not self._by_key:
            take = None
        if take and seen and seen != take.arm:
            if take.card_seen_s is None and time_s - take.started_s <= GAP_SECONDS and self._said != "clean":
                take.arm = seen  # The card was on its way into view.
            else:
                take = None
        if take is None or self._stills:
            self._count += 1
            take = self.current = Take(self._count, seen or self._said or "patch", time_s)
        if seen:
            take.card_seen_s = time_s
        return take

    def _end(self) -> None:
        if self._plan and self.current and self.current.arm == self._plan[0]:  # A wrong card is asked for again.
            self._plan.pop(0)
            self._said = self._plan[0] if self._plan else None
        self.current, self.rolling = None, not self._by_key
