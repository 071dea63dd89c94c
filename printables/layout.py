"""Arranging pieces of artwork on pages: several to a page where they fit, and in tiles where one does not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from patchgen.errors import InputError
from printables.paper import Paper

EDGE_MM = 2.0
"""Kept free round a piece, for its bleed."""
CAPTION_MM = 6.0
"""Kept free above a piece, for the mark that shows which way is up."""
CAPTION_WIDTH_MM = 34.0
OVERLAP_MM = 10.0
TILE_MARK_MM = 4.0
MAX_PAGES = 400


class TooManyPagesError(InputError):
    """More than anyone would assemble."""


@dataclass(frozen=True)
class Spot:
    """Where a piece's top left corner lies, from the corner of the page's room."""

    piece: int
    left_mm: float
    top_mm: float


@dataclass(frozen=True)
class Tile:
    row: int
    column: int
    rows: int
    columns: int


@dataclass(frozen=True)
class Page:
    spots: list[Spot]
    tile: Tile | None = None


def tile_window_mm(paper: Paper) -> tuple[float, float, float, float]:
    """The part of the room that a tile fills. The strip round it holds the alignment marks."""
    width, height = paper.room_mm
    return TILE_MARK_MM, TILE_MARK_MM, width - 2 * TILE_MARK_MM, height - 2 * TILE_MARK_MM


def lay_out(sizes_mm: Sequence[tuple[float, float]], paper: Paper) -> list[Page]:
    """Fill pages row by row, in the order given."""
    room_width, room_height = paper.room_mm
    pages: list[Page] = []
    left = top = bottom = 0.0
    for piece, size in enumerate(sizes_mm):
        width, height = max(size[0], CAPTION_WIDTH_MM) + 2 * EDGE_MM, size[1] + 2 * EDGE_MM + CAPTION_MM
        if width > room_width or height > room_height:
            pages += _tiles(piece, width, height, paper)
        else:
            if left + width > room_width:
                left, top = 0, bottom
            if not pages or pages[-1].tile or top + height > room_height:
                pages.append(Page([]))
                left = top = bottom = 0
            pages[-1].spots.append(Spot(piece, left + EDGE_MM, top + EDGE_MM + CAPTION_MM))
            left, bottom = left + width, max(bottom, top + height)
        if len(pages) > MAX_PAGES:
            raise TooManyPagesError(f"That needs over {MAX_PAGES} pages. Give a smaller --size-mm or fewer copies.")
    return pages


def _tiles(piece: int, width: float, height: float, paper: Paper) -> list[Page]:
    left, top, *window = tile_window_mm(paper)
    across, down = (side - OVERLAP_MM for side in window)
    columns, rows = math.ceil((width - OVERLAP_MM) / across), math.ceil((height - OVERLAP_MM) / down)
    return [
        Page(
            [Spot(piece, left + EDGE_MM - column * across, top + EDGE_MM + CAPTION_MM - row * down)],
            Tile(row, column, rows, columns),
        )
        for row in range(rows)
        for column in range(columns)
    ]
