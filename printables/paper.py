"""Paper sizes and the part of a page that artwork may use. All lengths are millimetres from the top left."""

from dataclasses import dataclass

from patchgen.errors import InputError

MARGIN_MM = 10.0
"""Ordinary printers leave up to 6.4 mm blank at the sides and top, and 12.7 mm at the foot."""
FOOT_MARGIN_MM = 13.0
FOOTER_MM = 27.0


@dataclass(frozen=True)
class Paper:
    width_mm: float
    height_mm: float

    @property
    def room_mm(self) -> tuple[float, float]:
        """Width and height between the margins and above the footer."""
        return self.width_mm - 2 * MARGIN_MM, self.height_mm - MARGIN_MM - FOOTER_MM - FOOT_MARGIN_MM


PAPERS = {"a4": Paper(210, 297), "letter": Paper(215.9, 279.4), "a3": Paper(297, 420)}


def find_paper(name: str) -> Paper:
    if name.lower() not in PAPERS:
        raise InputError(f"There is no paper called {name!r}. Give one of: {', '.join(PAPERS)}.")
    return PAPERS[name.lower()]
