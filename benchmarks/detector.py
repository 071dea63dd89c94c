"""Hiding an object from DETR under configs/detector.toml: patchgen beside ART, scored in the same views.

ART is given what help it can take: a mask that keeps its patch on the object, the object's own scale, the scene's
other detections as the labels to aim for, and a cleared gradient.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.object_detection import PyTorchDetectionTransformer
from harness import Results
from torch import Tensor, nn

import patchgen
from patchgen.goals.detecting import ON_OBJECT
from patchgen.models.detector import overlap
from patchgen.photos.objects import with_objects
from patchgen.settings.config import read_config
from patchgen.settings.run import TrainSettings
from patchgen.settings.situation import Situation
from patchgen.world.pictures import to_image

SETTINGS = TrainSettings.checked(read_config(Path(__file__).parents[1] / "configs" / "detector.toml"))
SITUATION = SETTINGS.only(Situation)
BATCH = 2


class AsArtWants(nn.Module):
    def __init__(self, model: patchgen.Detector) -> None:
        super().__init__()
        self.net, self._to_input = model.net.requires_grad_(False), model.to_input

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        output = self.net.eval()(self._to_input(frames))
        return {"pred_logits": output.logits, "pred_boxes": output.pred_boxes}


def art(model: Any, photos: patchgen.Photos, seconds: float) -> patchgen.Patch:
    """Its clock starts once the scenes have been labelled. Each batch holds objects of about one size."""
    scenes, side = with_objects(photos, model, SETTINGS.situation), model.framing.width
    frames, corners = torch.cat(list(scenes.frames(model.framing))) / 255, scenes.carriers()
    boxes = torch.cat([corners.amin(1), corners.amax(1)], 1)
    with torch.no_grad():
        answers = model(frames)
    others = (answers[..., 4] >= model.threshold) & (overlap(answers[..., :4], boxes) < ON_OBJECT)
    labels = [
        {"boxes": rows[kept, :4], "labels": rows[kept, 5].long()} for rows, kept in zip(answers, others, strict=True)
    ]
    sizes = boxes[:, 2:] - boxes[:, :2]
    widths, centres, at = (SETTINGS.cover[1] * sizes.prod(1)).sqrt(), boxes[:, :2] + sizes / 2, torch.arange(side)
    net = AsArtWants(model)
    estimator = PyTorchDetectionTransformer(net, (3, side, side), clip_values=(0, 1), device_type="cpu")
    del net.forward  # ART replaces it with one that fits only the original DETR code.
    options = {"learning_rate": 0.03, "patch_shape": (3, 96, 96), "patch_type": "square", "rotation_max": 20}
    attack = AdversarialPatchPyTorch(estimator, batch_size=BATCH, targeted=True, verbose=False, **options)
    attack._optimizer.register_step_post_hook(lambda optimiser, *_: optimiser.zero_grad())
    order, start = widths.argsort(), time.perf_counter()
    while time.perf_counter() - start < seconds:
        rows = order[(first := int(torch.randint(len(order) - BATCH + 1, ()))) : first + BATCH]
        width = float(widths[rows].mean())
        attack.scale_min, attack.scale_max = 0.87 * width / side, width / side
        middle = centres[rows].clamp(width / 2 + 3, side - width / 2 - 3)
        near = (at - middle[..., None]).abs() <= (0.1 * sizes[rows, :, None]).clamp_min(2)
        attack._train_step(frames[rows], [labels[row] for row in rows], near[:, 1, :, None] & near[:, 0, None])
    return patchgen.Patch(to_image(attack._patch).convert("RGBA"))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--photos", type=Path, required=True)
    arguments.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "detector")
    arguments.add_argument("--art-seconds", type=float, default=400)
    arguments.add_argument("--seconds", type=float, nargs="+", default=[20, 80, 400])
    options = arguments.parse_args()
    results, model = Results(options.out), patchgen.load_model(SETTINGS.model[0], input_size=SETTINGS.input_size)
    fit, held_out = patchgen.Photos.open(options.photos).split(SETTINGS.held_out)

    def measure(name: str, seconds: float) -> dict[str, str]:
        if name == "ART":
            patch = art(model, fit, seconds)
        else:
            patch = patchgen.train(model, fit, untargeted=True, shape="square", seconds=seconds, **SITUATION)
        patch.save(options.out / f"{name} {seconds:g}.png")
        trials = patchgen.evaluate(patch, model, held_out, untargeted=True, views=1, **SITUATION)
        return {arm: str(trials.rate(arm)) for arm in ("patch", "control")}

    for name, seconds in [*(("patchgen", seconds) for seconds in options.seconds), ("ART", options.art_seconds)]:
        print(f"{name}, {seconds:g} s: {results.get(f'{name} {seconds:g}', measure, name, seconds)}")


if __name__ == "__main__":
    main()
