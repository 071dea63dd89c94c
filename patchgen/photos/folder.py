"""The photos in a folder and the folders inside it."""

import functools
import os
from pathlib import Path

import numpy as np

from patchgen.errors import InputError
from patchgen.files import LITTER, PICTURE_SUFFIXES
from patchgen.images import open_opaque
from patchgen.photos.labels import read_labels
from patchgen.photos.photo import Photo, Picture

MAX_FILES = 200_000


def picture_files(folder: Path) -> list[str]:
    """Sorted paths, relative to `folder`, leaving out hidden files and system litter."""
    names: list[str] = []
    visited: set[str] = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        first_visit = (real := os.path.realpath(root)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if first_visit and not name.startswith(LITTER))
        if first_visit:
            prefix = "".join(f"{part}/" for part in Path(root).relative_to(folder).parts)
            names += [
                prefix + name
                for name in files
                if name[0] != "." and name[name.rfind(".") :].lower() in PICTURE_SUFFIXES
            ]
        if len(names) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} pictures. Name a folder with fewer.")
    if not names:
        raise InputError(f"{folder} holds no pictures. Name a folder of JPEG, PNG or similar files, or a video file.")
    return sorted(names)


def folder_photos(folder: Path) -> list[Photo]:
    """A photo's label comes from `labels.csv` if the folder has one, or else is its own folder's name."""
    names = picture_files(folder)
    table = folder / "labels.csv"
    labels = read_labels(table, names) if table.is_file() else {n: n.split("/")[-2] for n in names if "/" in n}
    return [Photo(name, functools.partial(read_picture, folder, name), labels.get(name)) for name in names]


def read_picture(folder: Path, name: str, at_least_px: int | None) -> Picture:
    """An error names the file from `folder` down, because it goes in reports that get passed on."""
    try:
        return np.array(open_opaque(folder / name, at_least_px=at_least_px))
    except InputError as error:
        raise InputError(str(error).replace(str(folder / name), name)) from error
