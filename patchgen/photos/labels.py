"""True labels from a folder's `labels.csv`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from patchgen.errors import InputError
from patchgen.files import read_text

MAX_BYTES = 64_000_000
_FILE_COLUMNS = ("file", "filename", "file_name", "image", "path")
_LABEL_COLUMNS = ("label", "class")


def read_labels(table: Path, names: Sequence[str]) -> dict[str, str]:
    """The label of each of `names` that the table lists. Lines above the header are skipped."""
    text = read_text(table, max_bytes=MAX_BYTES)
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in rows:
                header = [cell.strip().casefold() for cell in row]
                columns = [[header.index(n) for n in kind if n in header] for kind in (_FILE_COLUMNS, _LABEL_COLUMNS)]
                if all(columns):
                    return _match(table, list(rows), columns[0][0], columns[1][0], names)
        except csv.Error as error:
            if "expected after" not in str(error):  # That one only means that the delimiter is another.
                raise InputError(f"{table} is broken at line {rows.line_num} ({error}). Check its quotes.") from error
    raise InputError(f"{table} needs a header row with the columns `file` and `label`. Add one, or rename the file.")


def _match(table: Path, rows: list[list[str]], file: int, label: int, names: Sequence[str]) -> dict[str, str]:
    listed: dict[str, str] = {}
    for row in rows:
        if len(row) > max(file, label) and (value := row[label].strip()):
            name = row[file].strip().replace("\\", "/").removeprefix("./")
            if listed.setdefault(name, value) != value:
                raise InputError(f"{table} gives {name} two labels, {listed[name]} and {value}. Keep one.")
    found = {name: match for name in names if (match := listed.get(name) or listed.get(name.rpartition("/")[2]))}
    if not found:
        raise InputError(f"{table} labels none of the photos beside it. List paths such as {names[0]} under `file`.")
    return found
