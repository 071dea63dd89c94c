"""Fitting a printer profile to measured swatches."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator
from skimage.color import deltaE_ciede2000, rgb2lab

from patchgen.world.profile import Profile, lattice, look_up

Colours = NDArray[np.float64]
"""(n, 3), sRGB from 0 to 1."""
LEVELS = 11
FOLDS = 8
SMOOTHING = 0.003


@dataclass(frozen=True)
class Fit:
    """One row for each distinct colour. Each row of `predicted` comes from a fit that left that colour out."""

    profile: Profile
    asked: Colours
    seen: Colours
    predicted: Colours

    @property
    def errors(self) -> NDArray[np.float64]:
        return colour_difference(self.predicted, self.seen)

    @property
    def errors_before(self) -> NDArray[np.float64]:
        """The errors of assuming that the printer makes what it is asked for."""
        return colour_difference(self.asked, self.seen)


def colour_difference(first: Colours, second: Colours) -> NDArray[np.float64]:
    return np.asarray(deltaE_ciede2000(rgb2lab(first), rgb2lab(second)))


def fit_profile(asked: Colours, seen: Colours, *, fov_deg: float | None = None) -> Fit:
    """Repeats of a colour are merged first, so that no copy of a left-out swatch stays in the fit."""
    asked, which = np.unique(asked, axis=0, return_inverse=True)
    seen = np.stack([np.median(seen[which.ravel() == colour], 0) for colour in range(len(asked))])
    predicted = np.empty_like(seen)
    for left_out in np.array_split(np.random.default_rng(0).permutation(len(asked)), FOLDS):
        volume = _fit(np.delete(asked, left_out, 0), np.delete(seen, left_out, 0)).volume()
        predicted[left_out] = look_up(volume, torch.tensor(asked[left_out].T[None]).float())[0].T.numpy()
    error = round(float(colour_difference(predicted, seen).mean()), 2)
    profile = _fit(asked, seen).model_copy(update={"error_ciede2000": error, "fov_deg": fov_deg})
    return Fit(profile, asked, seen, predicted)


def _fit(asked: Colours, seen: Colours) -> Profile:
    spline = RBFInterpolator(asked, seen, kernel="thin_plate_spline", smoothing=SMOOTHING)
    return Profile(levels=LEVELS, table=spline(lattice(LEVELS)).clip(0, 1).round(4).tolist())
