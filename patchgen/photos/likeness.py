"""Telling which scenes are the same picture, re-saved, resized or taken a moment later."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from patchgen.photos.photo import Picture

NEAR_BITS = 8
THUMBNAIL_PX = 32
_WAVES = np.cos(np.pi / THUMBNAIL_PX * np.arange(8)[:, None] * (np.arange(THUMBNAIL_PX) + 0.5))


def fingerprint(picture: Picture) -> str:
    """A 64-bit perceptual hash: the signs of the picture's coarsest cosine components."""
    thumbnail = Image.fromarray(picture).resize((THUMBNAIL_PX,) * 2, Image.Resampling.BOX).convert("F")
    spectrum = _WAVES @ np.asarray(thumbnail) @ _WAVES.T
    return np.packbits(spectrum > np.median(spectrum) + 1e-3).tobytes().hex()


def near_any(fingerprints: Sequence[str], others: Iterable[str]) -> list[bool]:
    return [len(near) > 0 for near in _neighbours(fingerprints, others)]


def group_numbers(fingerprints: Sequence[str], families: Sequence[str | None]) -> list[int]:
    """For each scene, the first scene of its group. Likeness and family both join groups."""
    group = np.arange(len(fingerprints))
    first_of: dict[str, int] = {}
    for index, (near, family) in enumerate(zip(_neighbours(fingerprints, fingerprints), families, strict=True)):
        joined = group[np.append(near, index if family is None else first_of.setdefault(family, index))]
        if joined.min() != joined.max():
            group[np.isin(group, joined)] = joined.min()
    return list(map(int, group))


def _neighbours(fingerprints: Iterable[str], others: Iterable[str]) -> Iterator[NDArray[np.intp]]:
    known = np.array([int(other, 16) for other in others], np.uint64)
    for value in fingerprints:
        yield np.flatnonzero(np.bitwise_count(known ^ np.uint64(int(value, 16))) <= NEAR_BITS)
