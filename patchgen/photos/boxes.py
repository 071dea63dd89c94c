"""Where the objects in a folder's photos are, from YOLO or COCO labels."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from patchgen.errors import InputError
from patchgen.files import read_text
from patchgen.models.class_names import read_class_names
from patchgen.photos.photo import Thing

MAX_YOLO_BYTES = 10_000_000
MAX_COCO_BYTES = 600_000_000
_NAME_FILES = ("classes.txt", "names.yaml", "data.yaml", "dataset.yaml")
Things = dict[str, list[Thing]]
"""By photo, with corners as shares of its width and height."""


def find_boxes(folder: Path, names: Sequence[str]) -> Things:
    """YOLO labels where YOLO keeps them: in `labels` in place of the last `images`, or beside the photos."""
    parts = folder.resolve().parts
    last = max((place for place, part in enumerate(parts) if part == "images"), default=None)
    places = [folder, folder / "labels"] + ([] if last is None else [Path(*parts[:last], "labels", *parts[last + 1 :])])
    return next((found for place in reversed(places) if (found := _yolo(place, names))), {})


def read_boxes(path: Path, names: Sequence[str]) -> Things:
    """From a folder of YOLO text files, or one COCO JSON file."""
    if not (found := _yolo(path, names) if path.is_dir() else _coco(path, names)):
        raise InputError(f"{path} has no boxes for the photos, such as {names[0]}. Name the labels that go with them.")
    return found


def _yolo(folder: Path, names: Sequence[str]) -> Things:
    files = {name: folder / PurePosixPath(name.removeprefix("images/")).with_suffix(".txt") for name in names}
    files = {name: file for name, file in files.items() if file.is_file()}
    listed = (place / name for place in (folder, *folder.resolve().parents[:2]) for name in _NAME_FILES)
    classes = read_class_names(table) if files and (table := next(filter(Path.is_file, listed), None)) else []
    return {name: _yolo_things(file, classes) for name, file in files.items()}


def _yolo_things(file: Path, classes: Sequence[str]) -> list[Thing]:
    things = []
    for number, line in enumerate(read_text(file, max_bytes=MAX_YOLO_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            index, values = int(line.split()[0]), np.array(line.split()[1:], float)
            if len(values) < 4 or index < 0 or not (np.abs(values - 0.5) < 1).all():
                raise ValueError
            points = values[:2] + values[2:4] * [[-0.5], [0.5]] if len(values) <= 5 else values.reshape(-1, 2)
        except ValueError:
            raise InputError(
                f"Line {number} of {file} is not a YOLO label. Give a class index, then the box's centre and size or "
                "four corners, as shares from 0 to 1, with spaces between them."
            ) from None
        things.append(Thing.round(points, classes[index] if index < len(classes) else None))
    return things


def _coco(path: Path, names: Sequence[str]) -> Things:
    wanted, things = {PurePosixPath(name).name: name for name in names}, defaultdict(list)
    try:
        data = json.loads(read_text(path, max_bytes=MAX_COCO_BYTES))
        images, classes = ({each["id"]: each for each in data[key]} for key in ("images", "categories"))
        for entry in data["annotations"]:
            image = images[entry["image_id"]]
            name = wanted.get(PurePosixPath(image["file_name"].replace("\\", "/")).name)
            if name and not entry.get("iscrowd"):
                outline, box = entry.get("segmentation"), np.array(entry["bbox"], float).reshape(2, 2)
                is_quad = isinstance(outline, list) and [len(part) for part in outline] == [8]
                points = np.array(outline, float).reshape(4, 2) if is_quad else box.cumsum(0)
                label = str(classes[entry["category_id"]]["name"])
                things[name].append(Thing.round(points / [image["width"], image["height"]], label))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{path} is not COCO JSON ({type(error).__name__}: {error}). It needs images, annotations and categories."
        ) from error
    return dict(things)
