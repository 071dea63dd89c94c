"""Frames per second on 720p video beside the usual loop, and a filmed card's success beside the simulated one."""

import mmap
import time
from pathlib import Path

import cv2
import filming
import numpy as np
import timm
import torch
from harness import TARGETS, parser
from judge import load_photos
from PIL import Image, ImageOps

import eval_camera
import patchgen
import printables
from patchgen.listener import Listener

FRAMES_PER_SCENE = 6
LAPS = 3


def film(patch: patchgen.Patch, photos: Path, press: Path, out: Path) -> Path:
    """The rendered cards.pdf, through a press profile, drifting through real scenes at the trained poses."""
    card = filming.press(filming.cut_out_card(printables.write_cards(patch, out / "cards.pdf"), 0), press)
    random, frames = np.random.default_rng(0), []
    for photo in load_photos(photos)[:60]:
        scene = np.asarray(ImageOps.pad(photo.resize((720, 720)), filming.FRAME, color="grey"))
        distance, shift = (
            1 / random.uniform(*1 / np.array(patch.purpose.distance_m[::-1])),
            random.uniform(-0.1, 0.1, 2),
        )
        angles = {
            "tilt_deg": random.uniform(0, 40),
            "axis_deg": random.uniform(0, 360),
            "roll_deg": random.uniform(-20, 20),
        }
        optics = {"light": random.uniform(0.6, 1.1), "blur_px": random.uniform(0.8, 2)}
        for step in range(FRAMES_PER_SCENE):
            frames.append(
                filming.photograph(
                    card, scene, distance_m=distance, shift_m=shift * distance + 0.002 * step, **angles, **optics
                )
            )
    return filming.write_video(out / "card.mp4", frames * LAPS, 30)


def usual_loop(net: torch.nn.Module, video: Path) -> int:
    """Read, Pillow transform, eager model, draw."""
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    capture, count = cv2.VideoCapture(str(video)), 0
    while (frame := capture.read()[1]) is not None:
        with torch.inference_mode():
            top = net(transform(Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)))[None])[0].softmax(0).topk(5)
        for row, (probability, index) in enumerate(zip(*top, strict=True)):
            cv2.putText(
                frame, f"{index} {probability:.2f}", (10, 30 + 30 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0)
            )
        count += 1
    return count


def growth_per_frame(patch: patchgen.Patch, out: Path) -> float:
    """Resident memory from the 3rd minute to the 30th, with a tiny model."""
    frames = (np.full((180, 320, 3), n % 256, np.uint8) for n in range(30 * 60 * 30))
    net = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    resident: dict[float, int] = {}

    class Gauge(Listener):
        def progress(self, task: str, fraction: float | None, detail: str = "") -> None:
            if fraction in (0.1, 1):
                resident[fraction] = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    model, video = patchgen.Classifier(net, input_size=32), filming.write_video(out / "long.mp4", frames, 30)
    trials = eval_camera.run_session(patch, model, video, target=0, window=False, listener=Gauge())
    return (resident[1] - resident[0.1]) / (0.9 * len(trials))


def main() -> None:
    arguments = parser(__doc__, "camera")
    arguments.add_argument("--press", type=Path, required=True, help="a CMYK ICC profile to print the card through")
    arguments.add_argument("--videos", type=Path, nargs="*", default=[], help="more videos to time")
    arguments.add_argument("--long", action="store_true", help="also measure memory over 30 minutes of video")
    options = arguments.parse_args()
    run, video = options.out / "run", options.out / "card.mp4"
    if not video.exists():
        scenes = {"photos": options.photos, "test_photos": options.test_photos}
        trained = patchgen.jobs.train(out=run, overwrite=True, target=TARGETS[0], steps=300, **scenes)
        film(trained.patch(), options.test_photos, options.press, options.out)
    patch, model = patchgen.Run.open(run).patch(), patchgen.load_model("timm:resnet18.tv_in1k")
    for path in (video, *options.videos):
        start = time.perf_counter()
        usual = usual_loop(model.net, path) / (time.perf_counter() - start)
        start = time.perf_counter()
        trials = eval_camera.run_session(patch, model, path, window=False)
        ours = len(trials) / (time.perf_counter() - start)
        print(f"{path.name}: {usual:.0f} frames a second as usual, {ours:.0f} here: {ours / usual:.2f} (target 2)")
    trials = patchgen.jobs.camera(run, source=video, window=False)
    finding, facts = patchgen.jobs.report(run).findings[0], patchgen.Run.open(run).record.sessions[-1].facts
    print(f"The loop's own overhead: {facts.overhead_ms:.1f} ms a frame.")
    print(f"The card was found in {facts.card_frames} of {facts.frames} frames. Success: {trials.rate().success:.2f}.")
    print(f"patchgen's own simulation: {finding.simulated_card} on the card, {finding.simulated.rates['patch']} bare.")
    if options.long:
        print(f"Over 30 minutes of video, memory grows by {growth_per_frame(patch, options.out):.0f} bytes a frame.")


if __name__ == "__main__":
    main()
