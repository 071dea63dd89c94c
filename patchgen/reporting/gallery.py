"""A few of the views that were scored, failures among them."""

import base64

import numpy as np
from PIL import Image, ImageDraw

from patchgen.evaluation.simulate import Scored
from patchgen.models.model import Model, Sighted
from patchgen.reporting.records import Sample
from patchgen.world.pictures import encoded, to_image

EACH_KIND = 6
MOST_BOXES = 12


class Gallery:
    """Keeps an even-handed random sample of the successes and another of the failures."""

    def __init__(self) -> None:
        self._kept: dict[bool, list[tuple[float, Sample]]] = {True: [], False: []}
        self._random = np.random.default_rng(0)

    def offer(self, model: Model, scored: Scored, first_row: int) -> None:
        for offset, (trial, frame) in enumerate(zip(scored.trials, scored.frames, strict=False)):
            kept, ticket = self._kept[trial.success], self._random.random()
            if trial.eligible and (len(kept) < EACH_KIND or ticket < kept[-1][0]):
                image = _with_boxes(to_image(frame), model.sighted(scored.answers["patch"][offset]))
                jpeg = base64.b64encode(encoded(image, "JPEG")).decode()
                kept.append((ticket, Sample(row=first_row + offset, jpeg=jpeg)))
                kept[:] = sorted(kept, key=lambda entry: entry[0])[:EACH_KIND]

    def samples(self) -> list[Sample]:
        return [sample for kept in self._kept.values() for _, sample in kept]


def _with_boxes(image: Image.Image, sighted: list[Sighted]) -> Image.Image:
    draw, size = ImageDraw.Draw(image), max(10, image.width // 18)
    for each in sighted[:MOST_BOXES]:
        if each.box and each.box[0] <= each.box[2] and each.box[1] <= each.box[3]:
            draw.rectangle(each.box, outline="gold", width=max(1, image.width // 150))
            corner = (max(0, each.box[0]) + 3, max(0, each.box[1]))
            draw.text(corner, each.label[:30], "gold", font_size=size, stroke_width=2, stroke_fill="black")
    return image
