"""The bare sticker: the patch, its bleed and its cut line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from patchgen.patch import Patch
from printables.outline import cut_paths
from printables.pdf import WHITE, Document

BLEED_MM = 1.5
_BLEED_PIECES = 400


@dataclass(frozen=True)
class Sticker:
    patch: Patch
    name: str = "patch"

    @property
    def size_mm(self) -> tuple[float, float]:
        return self.patch.size_mm, self.patch.size_mm * self.patch.aspect

    def draw(self, document: Document) -> None:
        """The bleed and the cut line go down first and the patch over them, so nothing marks the patch itself."""
        for points, colour in self._bleed:
            document.line(points.tolist(), 2 * BLEED_MM, colour.tolist())
        for path in self._paths:
            document.line(path.tolist(), 0.4, WHITE)
            document.line(path.tolist(), 0.4, dash=1.5)
        document.picture(self.patch.image, (0, 0, *self.size_mm))

    @cached_property
    def _paths(self) -> list[NDArray[np.float64]]:
        return cut_paths(self.patch)

    @cached_property
    def _bleed(self) -> list[tuple[NDArray[np.float64], NDArray[np.uint8]]]:
        """Short overlapping strokes along the edge, each in the colour of the opaque pixel nearest to it."""
        pixels = np.asarray(self.patch.image)
        distances = [np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()) for path in self._paths]
        step = sum(along[-1] for along in distances) / _BLEED_PIECES
        strokes = []
        for path, along in zip(self._paths, distances, strict=True):
            for start in np.arange(0, along[-1], step):
                at = start + step * np.array([-0.2, 0.5, 1.2])
                points = np.stack([np.interp(at, along, axis, period=along[-1]) for axis in path.T], 1)
                x, y = (points[1] * pixels.shape[1] / self.patch.size_mm).astype(int)
                near = pixels[max(0, y - 2) : y + 2, max(0, x - 2) : x + 2].reshape(-1, 4)
                strokes.append((points, near[near[:, 3].argmax(), :3]))
        return strokes
