"""A few of the views that were scored, failures among them."""

import base64
import io

import numpy as np
from PIL import Image

from patchgen.evaluation.simulate import Scored
from patchgen.reporting.records import Sample

EACH_KIND = 6


class Gallery:
    """Keeps an even-handed random sample of the successes and another of the failures."""

    def __init__(self) -> None:
        self._kept: dict[bool, list[tuple[float, Sample]]] = {True: [], False: []}
        self._random = np.random.default_rng(0)

    def offer(self, scored: Scored, first_row: int) -> None:
        for offset, (trial, frame) in enumerate(zip(scored.trials, scored.frames, strict=False)):
            kept, ticket = self._kept[trial.success], self._random.random()
            if trial.eligible and (len(kept) < EACH_KIND or ticket < kept[-1][0]):
                buffer = io.BytesIO()
                pixels = (frame * 255).round().byte().permute(1, 2, 0).cpu().numpy()
                Image.fromarray(pixels).save(buffer, "JPEG", quality=88)
                kept.append((ticket, Sample(row=first_row + offset, jpeg=base64.b64encode(buffer.getvalue()).decode())))
                kept[:] = sorted(kept, key=lambda entry: entry[0])[:EACH_KIND]

    def samples(self) -> list[Sample]:
        return [sample for kept in self._kept.values() for _, sample in kept]
