"""The job behind `patchgen sheet`."""

from collections.abc import Sequence
from pathlib import Path

from patchgen.files import StrPath
from patchgen.reporting.run import Run
from printables import write_cards, write_sheet, write_shop_files
from printables.layout import TooManyPagesError


def sheet(
    run: StrPath, *, paper: str = "a4", size_mm: float | Sequence[float] | None = None, copies: int = 1
) -> list[Path]:
    """Lay a run's patch out afresh: its sheet, its test cards (at the first size given) and files for a print shop."""
    return lay_out_run(Run.open(run), paper, [size_mm] if isinstance(size_mm, int | float) else size_mm, copies)


def lay_out_run(run: Run, paper: str = "a4", sizes_mm: Sequence[float] | None = None, copies: int = 1) -> list[Path]:
    patch = run.patch()
    sizes_mm = sizes_mm or [patch.size_mm]
    written = [write_sheet(patch, run / "sheet.pdf", paper=paper, size_mm=sizes_mm, copies=copies)]
    written += write_shop_files(patch, run / "shop", size_mm=sizes_mm)
    try:
        written.append(write_cards(patch, run / "cards.pdf", paper=paper, size_mm=sizes_mm[0]))
    except TooManyPagesError:  # A patch for a wall is still worth having without its cards.
        (run / "cards.pdf").unlink(missing_ok=True)
    run.record.card_mm = sizes_mm[0]
    run.save()
    return written
