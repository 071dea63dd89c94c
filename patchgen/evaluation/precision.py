"""A detector's recall and average precision, by COCO's own evaluator."""

import contextlib
import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.evaluation.simulate import Scored
from patchgen.evaluation.trials import ARMS, Arm
from patchgen.goals.detecting import ON_OBJECT
from patchgen.models.detector import Detector, overlap
from patchgen.models.labels import class_finder
from patchgen.photos.photo import Photo


@dataclass(frozen=True)
class Precision:
    recall: Rate
    """Objects found as their own class, at the model's threshold."""
    ap50: float | None
    ap: float | None
    """At an overlap of 0.5, and averaged from 0.5 to 0.95."""


class Detections:
    """Collects every arm's answers. Where a view has a carrier, only it counts, and other objects are ignored."""

    def __init__(self, model: Detector) -> None:
        self._threshold, self._find = model.threshold, class_finder(model.labels)
        self._views = 0
        self._truth: list[dict[str, Any]] = []
        self._found: dict[Arm, list[dict[str, Any]]] = defaultdict(list)
        self._hits: dict[Arm, list[tuple[str, bool]]] = defaultdict(list)

    def add(self, scored: Scored) -> None:
        for view, (photo, unit) in enumerate(scored.shown):
            self._add_view(photo, unit, {arm: scored.answers[arm][view] for arm in ARMS})

    def _add_view(self, photo: Photo, unit: str, answers: dict[Arm, Tensor]) -> None:
        self._views += 1
        if not photo.things:
            return
        boxes = torch.tensor([thing.box for thing in photo.things])
        counted = torch.tensor([photo.carrier in (None, thing) for thing in photo.things])
        nearest = answers["clean"][overlap(answers["clean"][None, :, :4], boxes).argmax(1), 5].long().tolist()
        named = [self._find(thing.label) if thing.label else None for thing in photo.things]
        classes = torch.tensor([guess if index is None else index for index, guess in zip(named, nearest, strict=True)])
        self._truth += [self._entry(*pair) for pair in zip(boxes[counted].tolist(), classes[counted], strict=True)]
        for arm in ARMS:
            rows = answers[arm][answers[arm][:, 4] > 0]
            on = overlap(rows[None, :, :4], boxes) >= ON_OBJECT
            hit = (on & (rows[:, 5] == classes[:, None]) & (rows[:, 4] >= self._threshold)).any(1)
            self._hits[arm] += [(unit, found) for found in hit[counted].tolist()]
            kept = rows[on[counted].any(0) | ~on.any(0)].tolist()
            self._found[arm] += [self._entry(row[:4], row[5]) | {"score": row[4]} for row in kept]

    def precision(self) -> dict[Arm, Precision]:
        return {arm: Precision(rate_of(self._hits[arm]), *self._average(arm)) for arm in ARMS if self._hits[arm]}

    def _entry(self, box: list[float], index: Any) -> dict[str, Any]:
        width, height = box[2] - box[0], box[3] - box[1]
        place = {"image_id": self._views, "bbox": [*box[:2], width, height], "area": width * height}
        return place | {"category_id": int(index), "iscrowd": 0}

    def _average(self, arm: Arm) -> tuple[float, float]:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

        sets = [COCO(), COCO()]
        with contextlib.redirect_stdout(io.StringIO()):
            for coco, entries in zip(sets, (self._truth, self._found[arm]), strict=True):
                coco.dataset = {
                    "images": [{"id": view + 1} for view in range(self._views)],
                    "categories": [{"id": index} for index in {entry["category_id"] for entry in self._truth}],
                    "annotations": [entry | {"id": number} for number, entry in enumerate(entries, 1)],
                }
                coco.createIndex()
            evaluator = COCOeval(*sets, "bbox")
            evaluator.params.areaRng, evaluator.params.maxDets = evaluator.params.areaRng[:1], [100]
            evaluator.evaluate()
            evaluator.accumulate()
        table = evaluator.eval["precision"]
        return float(table[0].mean()), float(table.mean())
