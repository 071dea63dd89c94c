"""The calibration chart: where each swatch and marker lies, and its page."""

import functools
import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from patchgen.files import StrPath, write_atomically
from printables.footer import draw_footer
from printables.markers import at_corners
from printables.paper import MARGIN_MM, find_paper
from printables.pdf import Document

LAYOUT = 1
"""A changed layout takes a new number and new marker ids, so that a print of the old one is never misread."""
ROWS, COLUMNS = 16, 19
CELL_MM = 10.0
MARKER_MM = 24.0
GRID_TOP_MM = MARKER_MM + 6
SIZE_MM = (COLUMNS * CELL_MM, ROWS * CELL_MM + 2 * GRID_TOP_MM)
MARKERS = at_corners(40, 0, 0, *SIZE_MM, MARKER_MM)


@functools.cache
def swatches() -> NDArray[np.uint8]:
    """(rows, columns, 3). A lattice of whites measures the light, and one of blacks measures glare.

    The rest are a six-level colour cube, greys and in-between colours, scattered so that no error in the light can
    pass for a trend in colour.
    """
    grid = np.full((ROWS, COLUMNS, 3), -1)
    grid[::3, ::3] = 255
    grid[1::4, 1::5][grid[1::4, 1::5, 0] < 0] = 0
    free = grid[..., 0] < 0
    colours = [c for c in itertools.product(range(0, 256, 51), repeat=3) if c not in ((0, 0, 0), (255, 255, 255))]
    colours += [(grey,) * 3 for grey in range(25, 255, 51)]
    colours += list(itertools.product((25, 128, 230), repeat=3))
    colours += list(itertools.product((76, 178), repeat=3))
    count = int(free.sum())
    grid[free] = np.array(colours[:count])[np.argsort(np.arange(count) * 0.6180339887 % 1)]
    return grid.astype(np.uint8)


def write_chart(path: StrPath, *, paper: str = "a4") -> Path:
    document = Document(find_paper(paper), f"patchgen calibration chart, layout {LAYOUT}")
    document.start_page()
    with document.moved((document.paper.width_mm - SIZE_MM[0]) / 2, MARGIN_MM):
        # A picture, not filled shapes: printer drivers treat the two differently, and a patch is a picture.
        picture = Image.fromarray(swatches().repeat(40, 0).repeat(40, 1))
        document.picture(picture, (0, GRID_TOP_MM, COLUMNS * CELL_MM, ROWS * CELL_MM), smooth=False)
        for marker in MARKERS:
            marker.draw(document)
        document.text(MARKER_MM + 12, 13, f"patchgen calibration chart, layout {LAYOUT}", room=118, size=4.5)
    notes = [
        "Print it with the printer, paper and settings that you will use for the patch.",
        "Lay it flat in soft light. Photograph it with the model's camera, a little from one side, markers in view.",
        "Then run: patchgen calibrate PHOTO --out printer.json",
    ]
    draw_footer(document, notes)
    return write_atomically(path, document.finish())
