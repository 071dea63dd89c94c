"""A calibrated patch beside an uncalibrated one, at the same budget, on a deliberately poor simulated printer."""

import filming
from harness import TARGETS, parser
from judge import Judge
from PIL import Image

import patchgen
from patchgen.evaluation.intervals import exact_interval
from patchgen.world.profile import Profile

MODEL = "resnet18.tv_in1k"
SIZE = (0.3, 0.5)


def main() -> None:
    arguments = parser(__doc__, "calibration")
    arguments.add_argument("--targets", type=int, default=3)
    arguments.add_argument("--steps", type=int, default=300)
    options = arguments.parse_args()
    chart = filming.page(patchgen.jobs.calibrate(out=options.out / "chart.pdf", overwrite=True))
    pose = {"distance_m": 0.42, "tilt_deg": 25, "axis_deg": 70, "roll_deg": 80, "slope": 0.4, "light": 0.8}
    Image.fromarray(filming.photograph(filming.starved(chart), filming.plain(), **pose)).save(options.out / "chart.png")
    profile = patchgen.jobs.calibrate(options.out / "chart.png", out=options.out / "printer.json", overwrite=True)
    print(f"Error on left-out swatches: {Profile.load(profile).error_ciede2000} CIEDE2000")
    model, photos = patchgen.load_model(f"timm:{MODEL}"), patchgen.Photos.open(options.photos).checked()
    judge = Judge(MODEL, options.test_photos, filming.starved)
    for target in TARGETS[: options.targets]:
        for name, printer in (("uncalibrated", None), ("calibrated", profile)):
            patch = patchgen.train(model, photos, target=target, size=SIZE, steps=options.steps, printer=printer)
            success = judge.success(patch.image, target, "printed", SIZE)
            low, high = exact_interval(success, len(judge.photos))
            print(f"Target {target}, {name}: {success:.2f} ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
