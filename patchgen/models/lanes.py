"""Running independent passes side by side on a CPU.

A small pass shares badly between cores: most of its operations are over before a second thread has started on them.
Two passes, each with half of the cores, get nearly twice as much done.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

CPU_LANES = 2


class Lanes:
    """Work given to one lane runs in order. On an accelerator, work runs at once in the caller's thread."""

    def __init__(self, device: torch.device) -> None:
        threads = torch.get_num_threads()
        self._workers = [ThreadPoolExecutor(1) for _ in range(min(threads, CPU_LANES) * (device.type == "cpu"))]
        for worker in self._workers:
            worker.submit(torch.get_num_threads).result()  # torch sets a thread up on first use, overriding any count.
            worker.submit(torch.set_num_threads, threads // len(self._workers)).result()
        torch.set_num_threads(threads)  # That call also changed the default for threads yet to start.

    def __len__(self) -> int:
        return max(1, len(self._workers))

    def start[Result](self, lane: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        if self._workers:
            return self._workers[lane % len(self._workers)].submit(work, *args)
        done: Future[Result] = Future()
        done.set_result(work(*args))
        return done
