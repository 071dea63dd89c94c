"""Drawing on PDF pages in millimetres from the top left, with lossless sRGB pictures."""

import functools
import importlib.util
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfdoc, pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from patchgen.images import srgb_profile
from printables.paper import Paper

Point = Sequence[float]
Colour = Sequence[float]
Box = tuple[float, float, float, float]
"""Left, top, width and height."""
BLACK = (0, 0, 0)
WHITE = (255, 255, 255)


class Document:
    """Colours are sRGB from 0 to 255. Call `start_page` before drawing on each page."""

    def __init__(self, paper: Paper, title: str) -> None:
        self.paper = paper
        self._buffer = io.BytesIO()
        size = (paper.width_mm * mm, paper.height_mm * mm)
        self._canvas = Canvas(self._buffer, size, invariant=True, pdfVersion=(1, 6), initialFontName=_font())
        self._canvas.setTitle(title)
        self._canvas.setViewerPreference("PrintScaling", "None")
        self._objects = self._canvas._doc
        profile = self._objects.Reference(_stream(srgb_profile(), N=3))
        self._srgb = pdfdoc.PDFArray([pdfdoc.PDFName("ICCBased"), profile])
        self._names: dict[int, tuple[str, Image.Image]] = {}
        self._started = False

    def start_page(self) -> None:
        if self._started:
            self._canvas.showPage()
        self._started = True
        self._canvas.transform(mm, 0, 0, -mm, 0, self.paper.height_mm * mm)

    def finish(self) -> bytes:
        self._canvas.save()
        return self._buffer.getvalue()

    @contextmanager
    def moved(self, left: float, top: float, *, clip: Box | None = None) -> Iterator[None]:
        """Draw from another origin. `clip` is measured from the present one."""
        self._canvas.saveState()
        if clip:
            path = self._canvas.beginPath()
            path.rect(*clip)
            self._canvas.clipPath(path, stroke=0)
        self._canvas.translate(left, top)
        yield
        self._canvas.restoreState()

    def picture(self, image: Image.Image, box: Box, *, smooth: bool = True) -> None:
        """Draw an RGB or RGBA picture. Its pixels are stored once, however often it is drawn."""
        if id(image) not in self._names:
            self._names[id(image)] = self._embed(image, smooth), image
        left, top, width, height = box
        with self.moved(left, top + height):
            self._canvas.scale(width, -height)
            self._canvas.doForm(self._names[id(image)][0])

    def line(self, points: Sequence[Point], width: float = 0.2, colour: Colour = BLACK, dash: float = 0) -> None:
        self._canvas.setStrokeColorRGB(*(value / 255 for value in colour))
        self._canvas.setLineWidth(width)
        self._canvas.setLineJoin(1)
        self._canvas.setDash([dash, dash] if dash else [])
        path = self._canvas.beginPath()
        path.moveTo(*points[0])
        for point in points[1:]:
            path.lineTo(*point)
        self._canvas.drawPath(path)

    def fill(self, boxes: Sequence[Box]) -> None:
        """Black boxes as one shape, so that no seam shows between them."""
        path = self._canvas.beginPath()
        for box in boxes:
            path.rect(*box)
        self._canvas.setFillColorRGB(0, 0, 0)
        self._canvas.drawPath(path, stroke=0, fill=1, fillMode=1)

    def text(self, left: float, baseline: float, words: str, *, room: float, size: float = 2.6) -> None:
        """One line, made smaller and at last shortened where it would overrun `room`."""
        words = " ".join(words.split())[:400]
        size = max(0.7 * size, min(size, room / max(1e-6, pdfmetrics.stringWidth(words, _font(), 1))))
        while len(words) > 1 and pdfmetrics.stringWidth(words, _font(), size) > room + 1e-6:
            words = words[:-2] + "…"
        with self.moved(left, baseline):
            self._canvas.scale(1, -1)
            self._canvas.setFillColorRGB(0, 0, 0)
            self._canvas.setFont(_font(), size)
            self._canvas.drawString(0, 0, words)

    def _embed(self, image: Image.Image, smooth: bool) -> str:
        keys = {"Type": pdfdoc.PDFName("XObject"), "Subtype": pdfdoc.PDFName("Image"), "BitsPerComponent": 8}
        keys |= {"Width": image.width, "Height": image.height, "Interpolate": str(smooth).lower()}
        if image.mode == "RGBA":
            alpha = _stream(image.getchannel("A").tobytes(), ColorSpace=pdfdoc.PDFName("DeviceGray"), **keys)
            keys["SMask"] = self._objects.Reference(alpha)
        name = f"picture{len(self._names)}"
        self._objects.addForm(name, _stream(image.convert("RGB").tobytes(), ColorSpace=self._srgb, **keys))
        return name


def _stream(content: bytes, **keys: Any) -> pdfdoc.PDFStream:
    keys["Filter"] = pdfdoc.PDFName("FlateDecode")
    return pdfdoc.PDFStream(pdfdoc.PDFDictionary(keys), zlib.compress(content, 1))


@functools.cache
def _font() -> str:
    """matplotlib's DejaVu Sans, which covers far more scripts than PDF's standard fonts."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    pdfmetrics.registerFont(TTFont("DejaVu", Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"))
    return "DejaVu"
