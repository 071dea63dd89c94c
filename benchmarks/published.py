"""patchgen beside the ResNet-34 patches of the UvA Deep Learning tutorials: square, upright, at a random position."""

import statistics
from pathlib import Path

from harness import Results, parser, pass_seconds
from judge import Judge
from PIL import Image

import patchgen

MODEL = "resnet34.tv_in1k"


def main() -> None:
    arguments = parser(__doc__, "published")
    arguments.add_argument("--patches", type=Path, required=True, help="a folder of PNGs named CLASS_NAME_PIXELS")
    arguments.add_argument("--passes", type=int, default=2240, help="their author spent 22,400")
    options = arguments.parse_args()
    results, judge = Results(options.out), Judge(MODEL, options.test_photos)
    model, photos = patchgen.load_model(f"timm:{MODEL}"), patchgen.Photos.open(options.photos)
    seconds = options.passes * results.get("pass", pass_seconds, MODEL)

    def measure(path: Path) -> list[float]:
        theirs, target = Image.open(path), int(path.name.split("_")[0])
        size = (theirs.width / 224,) * 2
        situation = {"conditions": "digital", "size": size, "world": {"roll_deg": 0}}
        ours = patchgen.train(model, photos, target=target, shape="square", seconds=seconds, **situation).image
        return [
            judge.success(each, target, "pasted", size)
            for each in (theirs, ours.resize(theirs.size, Image.Resampling.BOX))
        ]

    for pixels in (32, 48, 64):
        pairs = [
            results.get(f"{path.stem} {options.passes}", measure, path)
            for path in sorted(options.patches.glob(f"*_{pixels}.png"))
        ]
        theirs, ours = map(statistics.mean, zip(*pairs, strict=True))
        print(f"{pixels} px: published {theirs:.3f}, patchgen {ours:.3f}")


if __name__ == "__main__":
    main()
