"""Printed success at a budget in passes, model by model, on targets that nothing was tuned on."""

import statistics
from pathlib import Path

from harness import TARGETS, Results, parser, pass_seconds
from judge import Judge, press

import patchgen

PASSES = {
    "resnet18.tv_in1k": 1500,
    "resnet34.tv_in1k": 1500,
    "resnet50.tv_in1k": 1500,
    "resnet18.a1_in1k": 4000,
    "efficientnet_b0.ra_in1k": 4000,
    "mobilenetv3_large_100.ra_in1k": 4000,
    "densenet121.ra_in1k": 4000,
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k": 4000,
}


def main() -> None:
    arguments = parser(__doc__, "strength")
    arguments.add_argument("--press", type=Path, required=True, help="a CMYK ICC profile for the judge")
    arguments.add_argument("--models", nargs="+", default=list(PASSES), help="timm names")
    arguments.add_argument("--targets", type=int, default=5)
    arguments.add_argument("--size", type=float, nargs=2, default=(0.25, 0.35))
    arguments.add_argument("--shape", choices=["circle", "square"], default="circle")
    arguments.add_argument("--passes", type=int, nargs="+", help="budgets to use in place of each model's own")
    options = arguments.parse_args()
    results, photos, size = Results(options.out), patchgen.Photos.open(options.photos), tuple(options.size)

    def measure(name: str, target: int, passes: int, key: str) -> float:
        seconds = passes * results.get(f"pass {name}", pass_seconds, name)
        model = patchgen.load_model(f"timm:{name}")
        patch = patchgen.train(model, photos, target=target, size=size, shape=options.shape, seconds=seconds)
        patch.save(options.out / f"{key}.png")
        return Judge(name, options.test_photos, press(options.press)).success(patch.image, target, "printed", size)

    for name in options.models:
        for passes in options.passes or [PASSES.get(name, 4000)]:
            setting = f"{name} {size[0]} {size[1]} {options.shape} {passes}"
            keys = {target: f"{setting} {target}" for target in TARGETS[: options.targets]}
            rates = [results.get(key, measure, name, target, passes, key) for target, key in keys.items()]
            print(f"{name}, {passes} passes: {statistics.mean(rates):.2f} ({min(rates):.2f} to {max(rates):.2f})")


if __name__ == "__main__":
    main()
