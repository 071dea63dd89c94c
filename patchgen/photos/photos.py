"""A set of scenes, read lazily, and its split."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.files import PICTURE_SUFFIXES, StrPath
from patchgen.models.framing import Framing
from patchgen.models.labels import class_finder
from patchgen.photos.builtin import builtin_photos
from patchgen.photos.folder import folder_photos
from patchgen.photos.likeness import THUMBNAIL_PX, fingerprint, group_numbers, near_any
from patchgen.photos.photo import Photo

BUILT_IN = "built-in scenes"
UNKNOWN = -1
_WORKERS = min(8, os.cpu_count() or 1)


class TooAlikeError(InputError):
    """The scenes form one group, so none can be held out."""


@dataclass(frozen=True)
class Photos:
    """Scenes. Files are listed when the set is opened, and decoded only when they are needed."""

    items: tuple[Photo, ...] = field(repr=False)
    source: str
    unreadable: tuple[str, ...] = ()
    """Why each file that `checked` left out could not be read."""
    fingerprints: tuple[str, ...] | None = field(default=None, repr=False)
    folder: Path | None = field(default=None, repr=False)
    boxes_from: str | None = None
    """Where the scenes' objects came from, once they have been looked for."""

    @classmethod
    def open(cls, path: StrPath) -> Photos:
        """A folder of pictures, nested or not, or a video."""
        path = Path(path)
        if path.is_dir():
            return cls(tuple(folder_photos(path)), path.resolve().name, folder=path)
        if not path.is_file():
            raise InputError(f"{path} does not exist. Name a folder of photos or a video.")
        if path.suffix.lower() in PICTURE_SUFFIXES:
            raise InputError(f"{path} is one picture. Name the folder that holds your photos, or a video.")
        from patchgen.photos.video import video_photos  # Only video needs OpenCV.

        return cls(tuple(video_photos(path)), path.name)

    @classmethod
    def builtin(cls) -> Photos:
        return cls(tuple(builtin_photos()), BUILT_IN)

    def __len__(self) -> int:
        return len(self.items)

    def select(self, indices: Iterable[int]) -> Photos:
        chosen = list(indices)
        fingerprints = self.fingerprints and tuple(self.fingerprints[index] for index in chosen)
        return replace(self, items=tuple(self.items[index] for index in chosen), fingerprints=fingerprints)

    def sample(self, count: int, *, seed: int = 0, shuffle: bool = False) -> Photos:
        """At most `count` of the scenes, chosen at random."""
        chosen = np.random.default_rng(seed).permutation(len(self))[:count].tolist()
        return self.select(chosen if shuffle else sorted(chosen))

    def checked(self) -> Photos:
        """The readable scenes with their fingerprints. Every other file is named in `unreadable`."""
        if self.fingerprints is not None:
            return self
        with ThreadPoolExecutor(_WORKERS) as pool:
            results = list(pool.map(_try_fingerprint, self.items))
        failures = tuple(str(result) for result in results if isinstance(result, InputError))
        if len(failures) == len(results):
            raise InputError(f"Nothing in {self.source} can be read. {failures[0]}")
        items = tuple(photo for photo, result in zip(self.items, results, strict=True) if isinstance(result, str))
        fingerprints = tuple(result for result in results if isinstance(result, str))
        return replace(self, items=items, unreadable=failures, fingerprints=fingerprints)

    def groups(self) -> list[int]:
        """A number for each scene of a checked set, shared by near-duplicates and by frames of one stretch."""
        assert self.fingerprints is not None
        return group_numbers(self.fingerprints, [photo.family for photo in self.items])

    def units(self) -> list[str]:
        """Each scene's group, by name."""
        return [self.items[group].family or self.items[group].name for group in self.groups()]

    def carriers(self) -> Tensor | None:
        """(n, 4, 2): the corners of the object that carries the sticker in each scene, if there is one."""
        corners = [photo.carrier.corners for photo in self.items if photo.carrier]
        return torch.from_numpy(np.stack(corners)).float() if corners else None

    def mates(self) -> Photos:
        """For each scene, another photo with its label or, with none, itself."""
        first_two: dict[str, dict[str, int]] = {}
        for index, photo in enumerate(self.items):
            if photo.label and len(known := first_two.setdefault(photo.label, {})) < 2:
                known[photo.name] = index
        return self.select(
            next((other for name, other in first_two.get(photo.label or "", {}).items() if name != photo.name), index)
            for index, photo in enumerate(self.items)
        )

    def split(self, held_out: float = 1 / 3, *, seed: int = 0) -> tuple[Photos, Photos]:
        """Scenes to train on and scenes to score on. A group never straddles the two."""
        if self.source == BUILT_IN:
            photos, sides = self, [bool(photo.held_out) for photo in self.items]
        else:
            photos = self.checked()
            sides = _hold_out(photos.groups(), held_out, seed)
        if all(sides) or not any(sides):
            raise TooAlikeError(f"All of {self.source} shows one scene, so none can be held out. Add other scenes.")
        fit, scored = (photos.select(i for i, side in enumerate(sides) if side == held) for held in (False, True))
        return fit, scored

    def without(self, fingerprints: Iterable[str]) -> Photos:
        """The readable scenes whose group holds nothing like one of `fingerprints`."""
        photos = self.checked()
        groups = photos.groups()
        near = near_any(photos.fingerprints or (), fingerprints)
        tainted = {group for group, is_near in zip(groups, near, strict=True) if is_near}
        return photos.select(index for index, group in enumerate(groups) if group not in tainted)

    def true_classes(self, labels: Sequence[str]) -> Tensor:
        """Each scene's class among `labels`. All are `UNKNOWN` unless most labels are this model's."""
        find = class_finder(labels)
        classes = [None if photo.label is None else find(photo.label) for photo in self.items]
        labelled = sum(photo.label is not None for photo in self.items)
        usable = 2 * sum(found is not None for found in classes) > labelled
        return torch.tensor([found if usable and found is not None else UNKNOWN for found in classes])

    def frames(self, framing: Framing, batch: int = 32) -> Iterator[Tensor]:
        """The scenes as a model sees them: 8-bit (n, 3, height, width), `batch` at a time."""
        at_least_px = round(2.5 * max(framing.height, framing.width) / framing.crop)

        def frame(photo: Photo) -> Tensor:
            return framing.apply(torch.from_numpy(photo.read(at_least_px)))

        with ThreadPoolExecutor(_WORKERS) as pool:
            for start in range(0, len(self), batch):
                yield torch.stack(list(pool.map(frame, self.items[start : start + batch])))


def _try_fingerprint(photo: Photo) -> str | InputError:
    try:
        return fingerprint(photo.read(2 * THUMBNAIL_PX))
    except InputError as error:
        return error


def _hold_out(groups: list[int], share: float, seed: int) -> list[bool]:
    sizes = Counter(groups)
    held: set[int] = set()
    count = 0
    for group in np.random.default_rng(seed).permutation(list(sizes)).tolist()[1:]:
        if count < share * len(groups):
            held.add(group)
            count += sizes[group]
    return [group in held for group in groups]
