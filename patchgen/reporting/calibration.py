"""The before and after picture of a calibration."""

import io

import numpy as np
from matplotlib.figure import Figure

from patchgen.world.fit import Fit

_CELL_PX = 12
_COLUMNS = 18


def before_and_after(fit: Fit) -> bytes:
    """A PNG in which each swatch is the colour seen, with a spot of the colour expected. A good fit hides its spots."""
    figure = Figure(figsize=(10, 4.3), layout="constrained")
    before = f"Before: spots as asked for\nmean error {fit.errors_before.mean():.1f} CIEDE2000"
    after = f"After: spots as predicted, each left out of its fit\nmean error {fit.errors.mean():.1f} CIEDE2000"
    panels = {before: fit.asked, after: fit.predicted}
    for axes, (title, expected) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        cells = np.ones((-(-len(expected) // _COLUMNS) * _COLUMNS, _CELL_PX, _CELL_PX, 3))
        cells[: len(expected)] = fit.seen[:, None, None]
        cells[: len(expected), 3:-3, 3:-3] = expected[:, None, None]
        axes.imshow(
            cells.reshape(-1, _COLUMNS, _CELL_PX, _CELL_PX, 3)
            .swapaxes(1, 2)
            .reshape(-1, _COLUMNS * _CELL_PX, 3)
            .clip(0, 1)
        )
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
