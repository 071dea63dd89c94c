"""Print-ready PDFs of stickers and test cards."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchgen.errors import InputError
from patchgen.evaluation.control import control_for
from patchgen.files import StrPath, write_atomically
from patchgen.patch import Patch
from patchgen.settings.situation import Situation
from printables.card import Card
from printables.footer import draw_footer
from printables.layout import CAPTION_WIDTH_MM, OVERLAP_MM, TILE_MARK_MM, Page, Tile, lay_out, tile_window_mm
from printables.outline import cut_svg
from printables.paper import MARGIN_MM, find_paper
from printables.pdf import Document
from printables.sticker import Sticker

MAX_COPIES = 500
Piece = Sticker | Card


def write_sheet(
    patch: Patch, path: StrPath, *, paper: str = "a4", size_mm: float | Sequence[float] | None = None, copies: int = 1
) -> Path:
    """The patch at its true size, `copies` times at each of the sizes given."""
    if not 1 <= copies <= MAX_COPIES:
        raise InputError(f"Cannot lay out {copies} copies. Give from 1 to {MAX_COPIES}.")
    stickers = [Sticker(sized) for sized in sorted(resized(patch, size_mm), key=lambda sized: -sized.size_mm)]
    return write_atomically(path, _pdf(patch, [sticker for sticker in stickers for _ in range(copies)], paper))


def write_cards(patch: Patch, path: StrPath, *, paper: str = "a4", size_mm: float | None = None) -> Path:
    """What a camera test needs: the patch's card, its twin with the control, and the control as a bare sticker."""
    (patch,) = resized(patch, size_mm)
    control = control_for(patch)
    return write_atomically(
        path, _pdf(patch, [Card(patch), Card(control, "control"), Sticker(control, "control")], paper)
    )


def write_shop_files(patch: Patch, folder: StrPath, *, size_mm: float | Sequence[float] | None = None) -> list[Path]:
    """For each size, a PNG that carries that size and an SVG of its cut path."""
    return [
        write_atomically(Path(folder) / f"sticker-{sized.size_mm:g}mm.{suffix}", content)
        for sized in resized(patch, size_mm)
        for suffix, content in (("png", sized.png()), ("svg", cut_svg(sized)))
    ]


def resized(patch: Patch, size_mm: float | Sequence[float] | None) -> list[Patch]:
    sizes = [size_mm] if isinstance(size_mm, int | float) else size_mm or [patch.size_mm]
    return [replace(patch, size_mm=Situation.checked({"size_mm": size}).size_mm) for size in sizes]


def _pdf(patch: Patch, pieces: Sequence[Piece], paper: str) -> bytes:
    identity = f"patchgen patch {patch.digest}"
    if patch.purpose:
        identity += f", made to make {' and '.join(patch.purpose.models)} {patch.purpose.goal}"
    document = Document(find_paper(paper), identity)
    for page in lay_out([piece.size_mm for piece in pieces], document.paper):
        document.start_page()
        with document.moved(MARGIN_MM, MARGIN_MM):
            _draw_page(document, page, pieces)
        shown = [pieces[spot.piece] for spot in page.spots]
        draw_footer(document, [identity, _sizes_note(shown), _handling_note(page.tile, shown)])
    return document.finish()


def _draw_page(document: Document, page: Page, pieces: Sequence[Piece]) -> None:
    window = tile_window_mm(document.paper)
    for spot in page.spots:
        piece = pieces[spot.piece]
        with document.moved(spot.left_mm, spot.top_mm, clip=window if page.tile else None):
            piece.draw(document)
            document.text(0, -3, _caption(piece), room=max(CAPTION_WIDTH_MM, piece.size_mm[0]), size=3)
    if page.tile:
        left, top, width, height = window
        right, bottom = left + width, top + height
        # A tile is trimmed between its long marks, and its neighbour's trimmed edge then meets its short ones.
        for x, wanted, length in (
            (left, page.tile.column, 1),
            (right - OVERLAP_MM, page.tile.columns - 1 - page.tile.column, 0.6),
        ):
            for y, outward in ((top, -1), (bottom, 1)) if wanted else ():
                document.line([(x, y), (x, y + outward * length * TILE_MARK_MM)])
        for y, wanted, length in (
            (top, page.tile.row, 1),
            (bottom - OVERLAP_MM, page.tile.rows - 1 - page.tile.row, 0.6),
        ):
            for x, outward in ((left, -1), (right, 1)) if wanted else ():
                document.line([(x, y), (x + outward * length * TILE_MARK_MM, y)])


def _caption(piece: Piece) -> str:
    roll = ""
    if piece.patch.purpose:
        low, high = piece.patch.purpose.situation.ranges.roll_deg
        roll = f" ±{high:g}°" if low == -high else f" {low:g}° to {high:g}°"
    return f"↑ up{roll} · {piece.name} {piece.patch.size_mm:g} mm"


def _sizes_note(pieces: Sequence[Piece]) -> str:
    notes = []
    for patch in {piece.patch.size_mm: piece.patch for piece in pieces}.values():
        notes.append(f"{patch.size_mm:g} mm wide")
        if patch.distance_m:
            near, far = patch.distance_m
            notes[-1] += f": trained for {near:.2f} to {far:.2f} m"
        elif patch.purpose and (cover := patch.purpose.situation.cover):
            notes[-1] += f": for an object about {patch.size_mm * (2 * patch.aspect / sum(cover)) ** 0.5:.0f} mm square"
    purpose = pieces[0].patch.purpose
    return "; ".join(notes) + (
        f" from a camera with a {purpose.situation.fov_deg:g}° field of view." if purpose else "."
    )


def _handling_note(tile: Tile | None, pieces: Sequence[Piece]) -> str:
    if tile:
        return (
            f"Tile: row {tile.row + 1} of {tile.rows}, column {tile.column + 1} of {tile.columns}. "
            "Trim between the long marks, then lay that edge between the short marks of the tile before."
        )
    if any(isinstance(piece, Card) for piece in pieces):
        return (
            "Cut along the dashed line. Keep the card flat and its markers uncovered. A card is not the bare sticker."
        )
    return "Cut along the inner edge of the dashed line. The colour outside it is bleed."
