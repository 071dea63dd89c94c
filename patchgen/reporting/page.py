"""What every report shares: results are data in `report.json`, and `report.html` is a view of them."""

import base64
import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from patchgen.errors import InputError
from patchgen.files import write_atomically
from patchgen.images import open_image
from patchgen.reporting.gate import Gate
from patchgen.reporting.records import FORMAT
from patchgen.reporting.run import Run
from patchgen.world.pictures import encoded

THUMBNAIL_PX = 128


class Page(ABC):
    template: ClassVar[str]
    run: Run
    verdicts: list[str]
    attack: str
    """The attack that every figure rests on."""

    @abstractmethod
    def results(self) -> dict[str, Any]:
        """The rest of `report.json`."""

    @abstractmethod
    def view(self) -> dict[str, Any]:
        """What the template needs."""

    def data(self) -> dict[str, Any]:
        return {"format": FORMAT, "verdict": " ".join(self.verdicts), "attack": self.attack} | self.results()

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("patchgen.reporting"), autoescape=True, undefined=StrictUndefined
        )
        environment.filters["percent"] = lambda share: "n/a" if share is None else f"{share:.0%}"
        environment.filters["svg"] = lambda content: address("svg+xml", content)
        return environment.get_template(self.template).render(report=self, **self.view())

    def write(self) -> Self:
        write_atomically(self.run / "report.json", json.dumps(self.data(), indent=1))
        write_atomically(self.run / "report.html", self.html())
        return self

    def summary(self) -> str:
        """For a terminal."""
        return "\n".join([*self.verdicts, *self.details(), f"Report: {self.run / 'report.html'}"])

    def details(self) -> list[str]:
        return []

    def gate(self, fail_above: float) -> tuple[Gate, str]:
        """Whether success is surely at or below this rate, and why."""
        raise InputError("A gate needs a run from `train`, `evaluate` or `audit`. Give one of them your --defence.")

    def thumbnail(self, stem: str | None) -> str:
        """Of one of the run's further patches or, with no stem, of its main one. Empty if there is no such file."""
        if not (path := self.run.patch_path(stem) if stem else self.run / "patch.png").is_file():
            return ""
        image = open_image(path)
        image.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
        return address("png", encoded(image))


def address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def columns(rows: list[list[str]]) -> list[str]:
    """A table as lines of plain text."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
