"""The foot of every page: a ruler to check the print's scale, and lines of notes."""

from collections.abc import Sequence

from printables.paper import MARGIN_MM
from printables.pdf import Document

RULER_MM = 100
PRINTER_ADVICE = "Use matte paper. Turn off toner saving and photo enhancement."


def draw_footer(document: Document, notes: Sequence[str]) -> None:
    room, height = document.paper.room_mm
    with document.moved(MARGIN_MM, MARGIN_MM + height + 2):
        document.line([(0, 0), (RULER_MM, 0)])
        for at in range(RULER_MM + 1):
            document.line([(at, 0), (at, 3 if at % 10 == 0 else 2 if at % 5 == 0 else 1.2)], 0.12)
            if at % 10 == 0:
                document.text(max(0, at - 0.6 * len(str(at))), 5.4, str(at), room=6, size=2)
        beside = RULER_MM + 6
        document.text(beside, 2.2, 'Print at 100% ("actual size"), not "fit to page".', room=room - beside, size=3)
        document.text(beside, 5.6, f"This ruler must measure {RULER_MM} mm.", room=room - beside)
        for line, note in enumerate([PRINTER_ADVICE, *notes]):
            document.text(0, 10 + 3.6 * line, note, room=room)
