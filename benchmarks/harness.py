"""What the benchmarks share: the unit of budget, and results that survive an interruption."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from patchgen.files import write_atomically

SIZE = (0.25, 0.35)
TARGETS: list[int] = np.random.default_rng(2027).choice(1000, 10, replace=False).tolist()
"""Drawn once, and never used to tune anything."""


def parser(description: str | None, name: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--photos", type=Path, required=True, help="photos to train on")
    arguments.add_argument("--test-photos", type=Path, required=True, help="other photos, to judge on")
    arguments.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / name)
    return arguments


def median_seconds(work: Callable[[], object], repeats: int = 9) -> float:
    times = []
    for _ in range(repeats + 2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def pass_seconds(model: str) -> float:
    """One forward and one input-gradient backward of the untouched float32 model on a whole frame, at batch 4."""
    net = timm.create_model(model, pretrained=True).eval().requires_grad_(False)
    frames = torch.rand(4, 3, 224, 224, requires_grad=True)
    return median_seconds(lambda: net(frames).sum().backward()) / 4


class Results:
    """Each result is written as soon as it exists, and a result that exists is not measured again."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / "results.json"
        self.values: dict[str, Any] = json.loads(self._path.read_text()) if self._path.exists() else {}

    def get(self, key: str, measure: Callable[..., Any], *args: Any) -> Any:
        if key not in self.values:
            self.values[key] = measure(*args)
            write_atomically(self._path, json.dumps(self.values, indent=1))
            print(key, self.values[key], flush=True)
        return self.values[key]
