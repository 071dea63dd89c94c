"""What patchgen spends beyond the model: in a training step, in evaluation, and in memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch as replaced

import torch
from harness import SIZE, median_seconds, parser

import patchgen
from patchgen.attacks.standin.standin import StandIn


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


TICKS: list[float] = []
"""The times at which a step enters and leaves the stand-in: forward, and then backward."""


@torch.library.custom_op("overheads::tick", mutates_args=["token"])
def tick(token: torch.Tensor) -> None:
    """An operation of torch's, so that a recorded step has it too."""
    TICKS.append(time.perf_counter())


def share_outside_model(name: str, photos: patchgen.Photos, conditions: str) -> float:
    """The share of training's steps, on one thread, that is not the stand-in's forward or backward pass."""
    model, call, token = patchgen.load_model(f"timm:{name}"), StandIn.__call__, torch.zeros(1)

    def timed(self: StandIn, frames: torch.Tensor, *args: Any) -> torch.Tensor:
        if not frames.requires_grad or len(args) < 2:
            return call(self, frames, *args)
        tick(token)
        logits = call(self, frames, *args)
        tick(token)
        for tensor in (logits, frames):
            tensor.register_hook(lambda _: tick(token))
        return logits

    TICKS.clear()
    with replaced.object(StandIn, "__call__", timed), one_thread():
        patchgen.train(model, photos, target=0, size=SIZE, conditions=conditions, steps=240, device="cpu")
    ticks = TICKS[8:]
    return 1 - (sum(ticks[1::2]) - sum(ticks[::2])) / (ticks[-1] - ticks[0])


def evaluation_ratio(photos: patchgen.Photos) -> float:
    model, frames = patchgen.load_model("timm:resnet50.tv_in1k"), torch.rand(8, 3, 224, 224)
    sticker = patchgen.train(model, target=0, steps=1)
    with torch.inference_mode():
        bare = median_seconds(lambda: model.net(frames), 5) / len(frames)
    start = time.perf_counter()
    trials = patchgen.evaluate(sticker, model, photos.sample(96), views=96, device="cpu")
    return (time.perf_counter() - start) / len(trials) / bare


def peak_megabytes(photos: Path, test_photos: Path, steps: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--target", "0", "--photos", photos, "--test-photos", test_photos, "--steps", str(steps), "--out", out]
        process = subprocess.Popen(
            [sys.executable, "-m", "patchgen.cli.main", "train", *flags], stdout=subprocess.DEVNULL
        )
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def main() -> None:
    options = parser(__doc__, "overheads").parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = sorted(options.photos.resolve().glob("*.jp*g"))
        for path in files[: len(files) // 10]:
            (Path(folder) / path.name).symlink_to(path)
        runs = ((Path(folder), 100), (Path(folder), 1000), (options.photos, 100))
        base, longer, wider = (peak_megabytes(photos, options.test_photos, steps) for photos, steps in runs)
    print(f"Peak memory: {base:.0f} MB")
    print(f"At 10 times the steps {longer / base:.2f} of that, at 10 times the photos {wider / base:.2f} (target 1.10)")
    photos = patchgen.Photos.open(options.photos)
    for name in ("resnet18.tv_in1k", "resnet50.tv_in1k"):
        for conditions in ("digital", "printed"):
            share = share_outside_model(name, photos, conditions)
            print(f"{name}, {conditions}: {share:.0%} of a step is outside the model (target 15%)")
    ratio = evaluation_ratio(patchgen.Photos.open(options.test_photos))
    print(f"Evaluation: {ratio:.2f} times bare inference (target 1.5)")


if __name__ == "__main__":
    main()
