"""Running a session with a person at it: the window, the keys, snapshots and recordings."""

import itertools
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_camera.frames import Frame, SessionError
from eval_camera.ledger import Ledger
from eval_camera.lens import Lens
from eval_camera.overlay import annotate
from eval_camera.recorder import Recorder
from eval_camera.session import Session
from eval_camera.sources import SourceSpec, open_source
from eval_camera.takes import Takes
from eval_camera.tally import Tally
from eval_camera.window import Window, can_show
from patchgen.errors import InputError
from patchgen.evaluation.trials import ARMS, Trials
from patchgen.files import write_atomically
from patchgen.goals.choose import Wish, choose_goal
from patchgen.goals.goal import Goal
from patchgen.listener import SILENT, Listener
from patchgen.models.labels import find_class
from patchgen.models.model import Model
from patchgen.patch import Patch
from patchgen.photos.opencv import cv2
from patchgen.settings.camera import CameraSettings
from patchgen.settings.situation import Situation

NOTICE_SECONDS = 2


class IncompleteSessionError(InputError):
    """The source or the disk failed part way. `trials` holds all that was measured."""

    def __init__(self, message: str, trials: Trials) -> None:
        super().__init__(message)
        self.trials = trials


def run_session(
    patch: Patch,
    model: Model | Sequence[Model],
    source: SourceSpec = 0,
    *,
    target: str | int | None = None,
    untargeted: bool = False,
    listener: Listener = SILENT,
    **settings: Any,
) -> Trials:
    """Score what a camera, a video, a folder or a stream shows. The other keywords are `patchgen camera`'s flags."""
    models = [model] if isinstance(model, Model) else model
    goals = [choose_goal(each, Wish.of(patch.purpose, target, untargeted)) for each in models]
    watch = Watch(patch, models, goals, source, CameraSettings.checked(settings), listener)
    watch.run()
    trials = watch.session.trials()
    if failure := watch.session.facts.failure:
        raise IncompleteSessionError(failure, trials)
    return trials


class Watch:
    def __init__(
        self,
        patch: Patch,
        models: Sequence[Model],
        goals: Sequence[Goal],
        source: SourceSpec,
        settings: CameraSettings,
        listener: Listener,
        *,
        earlier: Trials | None = None,
        prefix: str = "",
        snapshots: Path = Path(),
        seed: int = 0,
    ) -> None:
        """`earlier` holds earlier sessions' trials, and `prefix` keeps this one's takes apart from theirs."""
        situation = patch.purpose.situation if patch.purpose else Situation()
        patch = replace(patch, size_mm=settings.size_mm or patch.size_mm)
        label = settings.label or (
            listener.ask("What is the scene's true class? (Enter to skip)")
            if settings.guided and models[0].labels
            else None
        )
        ledgers = [
            Ledger(model, goal, None if label is None else find_class(model.labels, label), earlier or Trials(), prefix)
            for model, goal in zip(models, goals, strict=True)
        ]
        self._annotated = Recorder(settings.record, lossless=False) if settings.record else None
        self._raw = Recorder(settings.record_raw, lossless=True) if settings.record_raw else None
        self._windowed = settings.window and can_show()
        if settings.window and not self._windowed:
            listener.say("No window can be opened here, so progress is shown in the terminal.")
        lens = Lens.of(settings.fov_deg, situation)
        frames = open_source(source, settings.model_copy(update={"frame": settings.frame or situation.frame}))
        if settings.guided and not frames.live:
            frames.close()
            raise InputError(
                "--guided needs a live camera or stream. Leave it out: a recording's markers tell its takes."
            )
        takes = Takes(settings, wait_for_key=frames.live and self._windowed, stills=frames.stills, seed=seed)
        self.session, self.tally = Session(patch, ledgers, frames, takes, settings, lens), Tally(patch)
        self._listener, self._snapshots, self._guided = listener, snapshots, settings.guided
        self._running, self._quit = threading.Event(), False
        self._notice = ("", 0.0)

    def run(self) -> None:
        session = self.session
        with ExitStack() as stack:
            stack.callback(session.source.close)
            for recorder in filter(None, (self._annotated, self._raw)):
                stack.callback(recorder.close)
            window = stack.enter_context(closing(Window())) if self._windowed else None
            self._running.set()
            try:
                for frame in stack.enter_context(closing(self._live() if session.source.live else self._recorded())):
                    key = None
                    if window or self._annotated:
                        notice = (
                            "Paused"
                            if not self._running.is_set()
                            else self._notice[0] * (time.monotonic() < self._notice[1])
                        )
                        picture = annotate(frame.bgr, session, self.tally, notice)
                        key = window.show(picture) if window else None
                    if self._annotated and self._running.is_set():
                        self._annotated.write(picture, session.source.frames_per_second)
                    self._press(key or (self._listener.key() if session.source.live and not window else None), frame)
                    self._report()
                    if self._quit or self._listener.stop_wanted:
                        break
            except SessionError as error:
                session.facts.failure = str(error)

    def _scored(self) -> Iterator[Frame]:
        for reading in self.session:
            self.tally.add(reading)
            if self._raw:
                self._raw.write(reading.frame.bgr, self.session.source.frames_per_second)
            yield reading.frame

    def _recorded(self) -> Generator[Frame]:
        for frame in self._scored():
            yield frame
            while not self._running.wait(0.03):
                yield frame

    def _live(self) -> Generator[Frame]:
        """The camera's every frame, while another thread scores as many as the model can."""

        def score() -> None:
            for _ in self._scored():
                self._running.wait()
                if self._quit:
                    return

        with ThreadPoolExecutor(1) as pool:
            scoring = pool.submit(score)
            try:
                yield from itertools.takewhile(lambda _: not scoring.done(), self.session.source)
            finally:
                self._quit = True
                self._running.set()
                self.session.source.close()
                scoring.result()

    def _press(self, key: str | None, frame: Frame) -> None:
        if key == "q":
            self._quit = True
        elif key == "p":
            (self._running.clear if self._running.is_set() else self._running.set)()
        elif key == "s":
            path = next(p for n in itertools.count(1) if not (p := self._snapshots / f"snapshot-{n:03}.png").exists())
            try:
                write_atomically(path, cv2.imencode(".png", annotate(frame.bgr, self.session, self.tally))[1].tobytes())
            except InputError as error:
                raise SessionError(f"Cannot save {path.name}. The disk may be full.") from error
            self._notice = (f"Saved {path}", time.monotonic() + NOTICE_SECONDS)
        elif key in {" ", "1", "2", "3"}:
            with self.session.lock:
                if key == " ":
                    self.session.takes.toggle()
                else:
                    self.session.takes.say(ARMS[int(key) - 1])

    def _report(self) -> None:
        source, prompt = self.session.source, self.session.takes.prompt
        if self._guided and not self._windowed and prompt != self._notice[0] and not self.session.takes.finished:
            self._notice = (prompt, 0.0)
            gaps = (
                "" if self.session.takes.current or not self.tally.gaps else f" (still lacking: {self.tally.gaps[0]})"
            )
            self._listener.say(prompt.replace("space", "Enter") + gaps)
        self._listener.progress(
            "Filming", source.count and min(1, self.session.facts.frames / source.count), self.tally.summary
        )
