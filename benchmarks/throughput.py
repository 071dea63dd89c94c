"""Training views a second beside tuned ART, with CUDA if there is any. The weights are random, so it runs offline."""

import argparse
import time

import contenders
import timm
import torch
from against_art import MODEL, TUNED
from harness import SIZE

import patchgen
from patchgen.attacks.training import BATCHES, Training
from patchgen.goals.classifying import Targeted
from patchgen.patch import load_shape
from patchgen.settings.run import Budget
from patchgen.settings.situation import Situation


def ours(device: torch.device, seconds: float) -> float:
    """Over a whole schedule, with its probing and its large late windows."""
    model = patchgen.Classifier(timm.create_model(MODEL)).on(device)
    training = Training(
        [model],
        [Targeted(model, 0)],
        patchgen.Photos.builtin().checked(),
        situation=Situation(conditions="digital", size=SIZE),
        mask=load_shape("circle"),
        budget=Budget(seconds=seconds),
    )
    for _ in training:
        pass
    outcome = training.outcome()
    return outcome.views / outcome.seconds


def theirs(device: torch.device, seconds: float, batch: int) -> float:
    """Its first step is left out."""
    net, photos = timm.create_model(MODEL).eval().requires_grad_(False), torch.rand(64, 3, 224, 224, device=device)
    steps = contenders.art(net, photos, 0, clear_gradient=True, **TUNED | {"batch_size": batch})
    next(steps)()
    start, views = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        patch, views = next(steps), views + batch
    patch()  # Reading the patch waits for the device.
    return views / (time.perf_counter() - start)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seconds", type=float, default=20)
    seconds, device = arguments.parse_args().seconds, torch.device("cuda" if torch.cuda.is_available() else "cpu")
    rate = ours(device, seconds)
    print(f"patchgen on {device.type}: {rate:.0f} views a second")
    for batch in sorted({4, BATCHES[device.type]}):
        rival = theirs(device, seconds, batch)
        print(f"ART, batch {batch}: {rival:.0f}. patchgen has {rate / rival:.1f} times that (target on a GPU: 5)")


if __name__ == "__main__":
    main()
