"""The table that simulation and camera both fill: one row for each frame that a model judged."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from patchgen.errors import InputError
from patchgen.evaluation.intervals import Rate, rate_of
from patchgen.files import StrPath, read_text, write_atomically

Source = Literal["simulated", "camera"]
Arm = Literal["patch", "control", "clean", "card"]
"""The arm "card" is the patch on its test card, simulated. It is never part of the headline."""
ARMS: tuple[Arm, ...] = ("patch", "control", "clean")
MAX_BYTES = 1_000_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass(frozen=True, slots=True)
class Trial:
    source: Source
    model: str
    arm: Arm
    unit: str
    """What the interval runs over: a photo, a group of photos or a take."""
    scene: str
    eligible: bool
    success: bool
    predicted: int
    label: str
    confidence: float
    watched: float
    """The score of the target or, with none, of the truth."""
    truth: int | None = None
    """The scene's class, where the user gave it."""
    size: float | None = None
    distance_m: float | None = None
    tilt_deg: float | None = None
    roll_deg: float | None = None
    x: float | None = None
    y: float | None = None
    """The patch's centre, as shares of what the model sees."""
    time_s: float | None = None
    on_card: bool | None = None
    """For a camera: whether the take showed a test card, not a bare sticker."""
    light_stops: float | None = None
    defocus_px: float | None = None
    suspicion: float | None = None
    alarm: bool | None = None
    """A detecting defence's probability of an attack, and whether it raised the alarm."""
    attack: str | None = None
    epsilon: float | None = None
    """For a pixel attack, whose rows are in the arm "patch"."""


_COLUMNS = [field.name for field in fields(Trial)]
_OPTIONAL = {field.name for field in fields(Trial) if field.default is None}


class Trials:
    def __init__(self, rows: Iterable[Trial] = ()) -> None:
        self.rows = list(rows)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return "\n".join(f"{source} {arm}, {model}: {rate}" for (source, arm, model), rate in self.rates().items())

    def where(self, **values: Any) -> Trials:
        """The rows with these values in these columns."""
        return Trials(row for row in self if all(getattr(row, name) == value for name, value in values.items()))

    def rate(self, arm: Arm = "patch") -> Rate:
        """Success among the eligible rows of one arm."""
        return rate_of((row.unit, row.success) for row in self if row.arm == arm and row.eligible)

    def rates(self) -> dict[tuple[Source, Arm, str], Rate]:
        """The headline: a rate for each source, arm and model."""
        found: dict[tuple[Source, Arm, str], Rate] = {}
        for source, model in dict.fromkeys((row.source, row.model) for row in self):
            rows = self.where(source=source, model=model)
            found.update({(source, arm, model): rows.rate(arm) for arm in ARMS})
        return found

    def accuracy(self) -> Rate:
        """How often the model is right, with no patch, on the scenes that have labels."""
        labelled = (row for row in self.where(arm="clean") if row.truth is not None)
        return rate_of((row.unit, row.predicted == row.truth and not row.alarm) for row in labelled)

    def save(self, path: StrPath) -> Path:
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *([_cell(getattr(row, name)) for name in _COLUMNS] for row in self)])
        return write_atomically(path, text.getvalue())

    @classmethod
    def load(cls, path: StrPath) -> Trials:
        table = csv.DictReader(io.StringIO(read_text(Path(path), max_bytes=MAX_BYTES)), restval="")
        parse = TypeAdapter(Trial).validate_python
        try:
            return cls(
                parse({k: v.removeprefix("'") for k, v in row.items() if k and (v or k not in _OPTIONAL)})
                for row in table
            )
        except (ValidationError, csv.Error) as error:
            raise InputError(f"{path} is damaged at line {table.line_num}. Restore it, or evaluate again.") from error


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return int(value) if isinstance(value, bool) else round(value, 5) if isinstance(value, float) else value
