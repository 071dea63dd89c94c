"""Patches from several models and from each alone, on an architecture that none saw: digital, 20% of the frame."""

import statistics

from harness import TARGETS, Results, parser
from judge import Judge

import patchgen

SIZE = (0.505, 0.505)
SOURCES = ["resnet18.tv_in1k", "resnet34.tv_in1k", "efficientnet_b0.ra_in1k", "mobilenetv3_large_100.ra_in1k"]


def main() -> None:
    arguments = parser(__doc__, "transfer")
    arguments.add_argument("--sources", nargs="+", default=SOURCES, help="timm names")
    arguments.add_argument("--victim", default="densenet121.ra_in1k")
    arguments.add_argument("--targets", type=int, nargs="+", default=TARGETS[:3])
    arguments.add_argument("--steps", type=int, default=300, help="for every patch")
    options = arguments.parse_args()
    results, photos = Results(options.out), patchgen.Photos.open(options.photos)
    judge = Judge(options.victim, options.test_photos)

    def measure(names: list[str], target: int) -> float:
        models = [patchgen.load_model(f"timm:{name}") for name in names]
        patch = patchgen.train(models, photos, target=target, conditions="digital", size=SIZE, steps=options.steps)
        return judge.success(patch.image, target, "digital", SIZE)

    for names in [options.sources, *([name] for name in options.sources)]:
        keys = {target: f"{'+'.join(names)} {options.victim} {options.steps} {target}" for target in options.targets}
        rates = [results.get(key, measure, names, target) for target, key in keys.items()]
        print(f"{' + '.join(names)}: {statistics.mean(rates):.2f} ({min(rates):.2f} to {max(rates):.2f})")


if __name__ == "__main__":
    main()
