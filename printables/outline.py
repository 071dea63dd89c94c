"""The cut path of a patch, holes and separate pieces included."""

import numpy as np
from contourpy import contour_generator
from matplotlib.path import Path
from numpy.typing import NDArray
from PIL import Image

from patchgen.patch import Patch

TOLERANCE_MM = 0.03
_TRACED_PX = 1024


def cut_paths(patch: Patch) -> list[NDArray[np.float64]]:
    """Closed paths, each (points, 2), in millimetres from the patch's top left corner."""
    alpha = patch.image.getchannel("A")
    width_mm, height_mm = patch.size_mm, patch.size_mm * patch.aspect
    if np.asarray(alpha).min() >= 128:
        return [np.array([(0, 0), (width_mm, 0), (width_mm, height_mm), (0, height_mm), (0, 0)], float)]
    width, height = (round(side * _TRACED_PX / max(alpha.size)) for side in alpha.size)
    padded = np.pad(np.asarray(alpha.resize((width, height), Image.Resampling.BILINEAR)), 1)
    scale = np.array([width_mm / width, height_mm / height])
    return [_simplified((np.asarray(line) - 0.5) * scale) for line in contour_generator(z=padded).lines(127.5)]


def cut_svg(patch: Patch) -> str:
    """The cut path at its true size, on the same canvas as the patch's PNG."""
    width, height = f"{patch.size_mm:g}", f"{patch.size_mm * patch.aspect:g}"
    steps = " ".join("M " + " L ".join(f"{x:.3f} {y:.3f}" for x, y in path[:-1]) + " Z" for path in cut_paths(patch))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}mm" height="{height}mm" viewBox="0 0 {width} {height}">'
        f'\n<path id="CutContour" fill="none" stroke="#ff00ff" stroke-width="0.1" d="{steps}"/>\n</svg>\n'
    )


def _simplified(path: NDArray[np.float64]) -> NDArray[np.float64]:
    line = Path(path)
    line.simplify_threshold, line.should_simplify = TOLERANCE_MM, True
    return np.asarray(line.cleaned(simplify=True).vertices, np.float64)[:-1]
