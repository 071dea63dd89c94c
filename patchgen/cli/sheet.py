from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from patchgen import jobs
from patchgen.cli.terminal import show


def sheet(
    run: Path,
    /,
    *,
    paper: str = "a4",
    size_mm: Annotated[list[float] | None, Parameter(negative=())] = None,
    copies: int = 1,
) -> None:
    """Lay a run's patch out for print: its sheet, its test cards, and files for a print shop.

    Args:
        run: A run folder.
        paper: a4, letter or a3.
        size_mm: Printed width in millimetres. Repeat it for several sizes; the cards take the first.
        copies: Copies of each size.
    """
    show("\n".join(f"Wrote {path}" for path in jobs.sheet(run, paper=paper, size_mm=size_mm, copies=copies)))
