"""Finding the objects in scenes as one model sees them, and those that can carry a sticker."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from patchgen.errors import InputError
from patchgen.models.detector import Detector
from patchgen.models.framing import Framing
from patchgen.models.labels import find_class, matching_classes
from patchgen.models.model import Model
from patchgen.photos.boxes import Things, find_boxes, read_boxes
from patchgen.photos.photo import Photo, Thing
from patchgen.photos.photos import Photos
from patchgen.settings.situation import Situation

CARRIERS = 3
"""The largest objects of a photo each make a scene of their own."""
LEAST_SIDE = 0.12
"""Of a carrier, as a share of the frame's shorter side. A sticker on anything smaller is a few pixels."""
MODEL_LABELLED = "model-labelled"


def with_objects(photos: Photos, model: Model, situation: Situation) -> Photos:
    """Checked scenes, with their objects if the model detects or the sticker lies on one. Then each has a carrier."""
    if photos.boxes_from or not (situation.cover or isinstance(model, Detector)):
        return photos
    names, labelled = [photo.name for photo in photos.items], Things()
    if isinstance(situation.objects, Path):
        labelled = read_boxes(situation.objects, names)
    elif situation.objects is None and photos.folder:
        labelled = find_boxes(photos.folder, names)
    if labelled:
        found = [_framed(photo, labelled.get(photo.name, []), model.framing) for photo in photos.items]
    elif isinstance(model, Detector):
        found = list(_detected(photos, model))
    else:
        raise InputError(
            f"A sticker on an object needs boxes, and {photos.source} has none. Give --objects with a folder of YOLO "
            "labels or a COCO file."
        )
    items = tuple(replace(photo, things=tuple(things)) for photo, things in zip(photos.items, found, strict=True))
    photos = replace(photos, items=items, boxes_from="your labels" if labelled else MODEL_LABELLED)
    return _one_for_each_carrier(photos, model, situation.object_class) if situation.cover else photos


def _framed(photo: Photo, things: list[Thing], framing: Framing) -> list[Thing]:
    if not things:
        return []
    height, width = photo.read(framing.height).shape[:2]
    seen, frame = np.reshape(framing.seen_box(width, height), (2, 2)), (framing.width, framing.height)
    moved = [(thing.corners * (width, height) - seen[0]) / (seen[1] - seen[0]) * frame for thing in things]
    inside = [Thing(corners.clip(0, frame), thing.label) for corners, thing in zip(moved, things, strict=True)]
    return [thing for thing in inside if thing.sides.min() >= 1]


@torch.no_grad()
def _detected(photos: Photos, model: Detector) -> Iterator[list[Thing]]:
    for frames in photos.frames(model.framing):
        for answer in model(frames):
            rows = answer[answer[:, 4] >= model.threshold].numpy()
            size = (model.framing.width, model.framing.height)
            yield [Thing.round(row[:4].reshape(2, 2).clip(0, size), model.labels[int(row[5])]) for row in rows]


def _one_for_each_carrier(photos: Photos, model: Model, wanted: str | None) -> Photos:
    if wanted and wanted.isdecimal():
        wanted = model.labels[find_class(model.labels, wanted)]
    least, pairs = LEAST_SIDE * min(model.framing.height, model.framing.width), []
    for index, photo in enumerate(photos.items):
        fit = [
            thing
            for thing in photo.things
            if thing.sides.min() >= least and (not wanted or matching_classes([thing.label or ""], wanted))
        ]
        pairs += [(index, thing) for thing in sorted(fit, key=lambda thing: -thing.sides.prod())[:CARRIERS]]
    if not pairs:
        raise InputError(
            f"No {wanted or 'object'} in {photos.source} spans {LEAST_SIDE:.0%} of the frame, so none can carry a "
            "sticker. Give photos in which the objects are nearer, or check --object-class."
        )
    chosen, detects = photos.select(index for index, _ in pairs), isinstance(model, Detector)
    items = (
        replace(photo, carrier=thing, label=thing.label if detects else photo.label or thing.label)
        for photo, (_, thing) in zip(chosen.items, pairs, strict=True)
    )
    return replace(chosen, items=tuple(items))
