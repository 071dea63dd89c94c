"""Goals against an embedding model. The reference is the vector of the item's own picture."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.goals.goal import Goal, Judged, Truth
from patchgen.images import open_opaque
from patchgen.models.embedder import Embedder
from patchgen.photos.photos import Photos

THRESHOLD_PHOTOS = 128
_SCALE = 10
"""Brings cosines to about the scale of logits."""


class Away(Goal):
    watches = "likeness to the reference"
    enrols = True
    sign = -1

    def __init__(self, threshold: float) -> None:
        self.threshold, self._least, self.words = threshold, threshold, "lose the match with the item's own picture"

    def reference(self, clean: Tensor, truth: Truth) -> Tensor:
        return clean

    def loss(self, scores: Tensor, reference: Tensor, rivalry: float) -> Tensor:
        return -self.margin(scores, reference)

    def margin(self, scores: Tensor, reference: Tensor) -> Tensor:
        return _SCALE * self.sign * ((scores * reference).sum(1) - self._least)

    def judge(self, answers: Tensor, reference: Tensor) -> list[Judged]:
        """A match is all or nothing, so its confidence is 1."""
        cosines = (answers * reference).sum(1).tolist()
        matches = [cosine >= self._least for cosine in cosines]
        return [
            Judged(
                match == (self.sign > 0), int(match), f"{'match' if match else 'no match'} at {cosine:.2f}", 1, cosine
            )
            for match, cosine in zip(matches, cosines, strict=True)
        ]


class Towards(Away):
    enrols = False
    sign = 1

    def __init__(self, model: Embedder, picture: str, threshold: float) -> None:
        super().__init__(threshold)
        if not Path(picture).is_file():
            raise InputError(f"An embedder's target is a picture, and {picture} is not a file. Check the path.")
        self.target, self.words = picture, f'match "{Path(picture).name}"'
        with torch.no_grad():
            self._vector = model(model.framing.apply(torch.from_numpy(np.array(open_opaque(picture))))[None])

    def reference(self, clean: Tensor, truth: Truth) -> Tensor:
        return self._vector.to(clean.device).expand_as(clean)


@torch.no_grad()
def threshold_on(photos: Photos, model: Embedder) -> float:
    """The cosine that only the model's false-match rate of pairs of different items reach."""
    photos = photos.sample(max(THRESHOLD_PHOTOS, round((20 / model.false_match_rate) ** 0.5))).checked()
    groups = torch.tensor(photos.groups())
    labels = np.unique([photo.label or photo.name for photo in photos.items], return_inverse=True)[1]
    differ = ((groups[:, None] != groups) & torch.from_numpy(labels[:, None] != labels)).triu()
    if (pairs := int(differ.sum())) < 1 / model.false_match_rate:
        raise InputError(
            f"{photos.source} gives {pairs} pairs of different items, too few to set a false-match rate of "
            f"{model.false_match_rate:g}. Add photos of other items, raise that rate, or give --score-threshold."
        )
    vectors = torch.cat(list(map(model, photos.frames(model.framing))))
    return float((vectors @ vectors.T)[differ].quantile(1 - model.false_match_rate, interpolation="higher"))
