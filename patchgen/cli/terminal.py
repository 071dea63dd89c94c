"""Progress, messages and Ctrl-C in a terminal."""

import os
import queue
import signal
import sys
import threading
import time
from types import FrameType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from patchgen.listener import Listener

LOG_SECONDS = 10
"""Where output is not a terminal, progress is a plain line this often."""


class Terminal(Listener):
    """While a job is checking `stop_wanted`, Ctrl-C asks it to stop. At any other time, or again, it interrupts."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False)
        columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TimeRemainingColumn())
        detail = TextColumn("{task.fields[detail]}", markup=False)
        self._bar = Progress(*columns, detail, console=self._console, transient=True, refresh_per_second=3)
        self._task: tuple[str, TaskID] | None = None
        self._logged_at = time.monotonic()
        self._checked_in: str | None = None
        self._keys: queue.SimpleQueue[str] | None = None
        self.interrupted = False

    def __enter__(self) -> Self:
        self._handler = signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()
        signal.signal(signal.SIGINT, self._handler)

    def say(self, text: str) -> None:
        self._clear()
        show(text)

    def progress(self, task: str, fraction: float | None, detail: str = "") -> None:
        if self._task is None or self._task[0] != task:
            self._clear()
            self._checked_in = None
            self._task = task, self._bar.add_task(task, total=None, detail=detail)
            if self._console.is_terminal:
                self._bar.start()
        self._bar.update(self._task[1], total=None if fraction is None else 1, completed=fraction or 0, detail=detail)
        if not self._console.is_terminal and time.monotonic() - self._logged_at > LOG_SECONDS:
            self._logged_at = time.monotonic()
            self._console.print(f"{task}{'' if fraction is None else f' {fraction:.0%}'} {detail}", soft_wrap=True)

    @property
    def stop_wanted(self) -> bool:
        self._checked_in = self._task[0] if self._task else ""
        return self.interrupted

    def ask(self, question: str) -> str | None:
        self._clear()
        return (input(f"{question} ").strip() or None) if sys.stdin.isatty() else None

    def key(self) -> str | None:
        """A line of input stands for its first letter, and an empty one for the space bar."""
        if self._keys is None:
            keys: queue.SimpleQueue[str] = queue.SimpleQueue()
            self._keys = keys

            def listen() -> None:
                while typed := os.read(0, 256):  # Not `sys.stdin`, whose lock a waiting thread would hold at exit.
                    for line in typed.decode(errors="replace").splitlines():
                        keys.put(line.strip()[:1] or " ")

            threading.Thread(target=listen, daemon=True).start()
        return None if self._keys.empty() else self._keys.get()

    def _clear(self) -> None:
        if self._task:
            self._bar.remove_task(self._task[1])
            self._task = None
        if self._bar.live.is_started:
            self._bar.stop()

    def _interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        if self.interrupted or self._checked_in is None:
            raise KeyboardInterrupt
        self.interrupted = True


def show(text: str, *, stderr: bool = False) -> None:
    """Print text as it is. Control characters in users' labels and file names do not reach the terminal."""
    plain = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
    Console(stderr=stderr, markup=False, highlight=False, emoji=False).print(plain, soft_wrap=True)
