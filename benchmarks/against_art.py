"""Success against wall-clock time for patchgen, ART and a plain kornia loop: ResNet-18, digital, size 0.25 to 0.35."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import contenders
import numpy as np
import timm
import torch
from harness import SIZE, TARGETS, Results, parser, pass_seconds
from judge import Judge, load_photos
from matplotlib.figure import Figure

import patchgen

MODEL = "resnet18.tv_in1k"
TUNED = {"learning_rate": 0.03, "batch_size": 4, "patch_shape": (3, 64, 64)}
BEST = "ART, tuned, gradient cleared"
RIVALS: dict[str, Callable[..., contenders.Steps]] = {
    BEST: functools.partial(contenders.art, clear_gradient=True, **TUNED),
    "ART, tuned, as shipped": functools.partial(contenders.art, **TUNED),
    "ART, defaults": contenders.art,
    "Plain kornia loop": contenders.kornia_loop,
}
BUDGETS = (35, 70, 140, 280)
"""patchgen's, in passes, so that they span its rise on a slow machine too."""
Curve = list[tuple[float, float]]


class Race:
    """Each contender's clock starts with the model and the list of photos in hand, and stops while it is judged."""

    def __init__(self, photos: Path, test_photos: Path) -> None:
        self.photos, self.judge = patchgen.Photos.open(photos), Judge(MODEL, test_photos)
        self.tensors = torch.from_numpy(np.stack(load_photos(photos))).permute(0, 3, 1, 2).contiguous() / 255
        self.model = patchgen.load_model(f"timm:{MODEL}")

    def ours(self, target: int, seed: int, pass_s: float) -> Curve:
        """A run of its own for each budget, since the schedule fits the budget."""
        curve = []
        for seconds in (passes * pass_s for passes in BUDGETS):
            start = time.perf_counter()
            options = {"conditions": "digital", "size": SIZE, "seconds": seconds, "seed": seed, "device": "cpu"}
            patch = patchgen.train(self.model, self.photos, target=target, **options)
            curve.append((time.perf_counter() - start, self.judge.success(patch.image, target, "digital", SIZE)))
        return curve

    def rival(self, contender: Callable[..., contenders.Steps], target: int, stops_s: Sequence[float]) -> Curve:
        torch.manual_seed(0)
        np.random.seed(0)
        net = timm.create_model(MODEL, pretrained=True).eval().requires_grad_(False)
        steps, spent, curve = contender(net, self.tensors, target), 0.0, []
        for stop in stops_s:
            while spent < stop:
                start = time.perf_counter()
                patch = next(steps)
                spent += time.perf_counter() - start
            curve.append((spent, self.judge.success(patch(), target, "digital", SIZE)))
        return curve


def time_to_reach(curves: Sequence[Curve], goal: float) -> float | None:
    """When the mean curve first reaches `goal`, interpolated in the logarithm of time."""
    seconds, success = np.mean(curves, 0).T
    if success.max() < goal:
        return None
    first = int(np.argmax(success >= goal))
    span = slice(max(0, first - 1), first + 1)
    return float(np.exp(np.interp(goal, success[span], np.log(seconds[span]))))


def plot(curves: dict[str, list[Curve]]) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="Wall-clock time (s)", ylabel="Simulated digital success", ylim=(-0.02, 1.02)
    )
    for name, runs in curves.items():
        (seconds, mean), successes = np.mean(runs, 0).T, np.array(runs)[..., 1]
        axes.plot(seconds, mean, "o-", label=f"{name} (runs: {len(runs)})")
        axes.fill_between(seconds, successes.min(0), successes.max(0), alpha=0.12)
    axes.legend(
        fontsize=8, title="Mean, and range over runs", title_fontsize=8, loc="lower right", bbox_to_anchor=(1, 0.08)
    )
    return figure


def main() -> None:
    arguments = parser(__doc__, "against_art")
    arguments.add_argument("--quick", action="store_true", help="one target, one seed and short budgets")
    arguments.add_argument(
        "--lesser-targets", type=int, default=5, help="targets for the rivals other than the best ART"
    )
    arguments.add_argument("--targets", type=int, default=5)
    options = arguments.parse_args()
    results = Results(options.out / ("quick" if options.quick else "full"))
    race = Race(options.photos, options.test_photos)
    pass_s = results.get("pass", pass_seconds, MODEL)
    long_s = pass_s * (1000 if options.quick else 10_000)
    targets, seeds, short_s = (
        (TARGETS[:1], [0], [5, 10]) if options.quick else (TARGETS[: options.targets], [0, 1, 2], [15, 60])
    )

    ours = [results.get(f"patchgen {t} {seed}", race.ours, t, seed, pass_s) for t in targets for seed in seeds]
    curves = {"patchgen": ours}
    for name in RIVALS:
        chosen, stops = (
            (targets, [long_s / 16, long_s / 4, long_s])
            if name == BEST
            else (targets[: options.lesser_targets], short_s)
        )
        curves[name] = [results.get(f"{name} {target}", race.rival, RIVALS[name], target, stops) for target in chosen]

    for name, runs in curves.items():
        print(f"{name}: " + ", ".join(f"{success:.3f} at {seconds:.1f} s" for seconds, success in np.mean(runs, 0)))
    goal = statistics.mean(curve[-1][1] for curve in curves[BEST]) - 0.02
    print(f"Within 0.02 of the best ART after {long_s:.0f} s is {goal:.3f}.")
    print(f"ART's own curve passes that at {time_to_reach(curves[BEST], goal):.0f} s.")
    groups = {"all seeds": curves["patchgen"]} | {
        f"seed {seed}": curves["patchgen"][seed :: len(seeds)] for seed in seeds
    }
    for name, runs in groups.items():
        reached = time_to_reach(runs, goal)
        print(
            f"patchgen, {name}: "
            + (f"{reached:.1f} s, {long_s / reached:.0f} times sooner (target 30)" if reached else "not reached")
        )
    plot(curves).savefig(results.folder / "success-against-time.png", dpi=110)


if __name__ == "__main__":
    main()
