"""A model's labels, from the kinds of file that people keep them in."""

import csv
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from patchgen.errors import InputError
from patchgen.files import LITTER, read_text

MAX_BYTES = 10_000_000
_HEADINGS = ("display_name", "class_name", "name", "label", "class", "category", "names", "labels", "classes")
_NESTS = ("id2label", "class_to_idx", "label2id", "names", "labels", "classes")


def read_class_names(path: Path) -> list[str]:
    """From text, CSV, JSON or YAML, or from a folder of class folders, sorted as torchvision sorts them."""
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir() if each.is_dir() and not each.name.startswith(LITTER))
    else:
        reader = {".json": _tree, ".yaml": _tree, ".yml": _tree, ".csv": _table, ".tsv": _table}
        names = reader.get(path.suffix.lower(), _lines)(path, read_text(path, max_bytes=MAX_BYTES))
    if not names:
        raise InputError(f"{path} holds no labels. Give one for each class, in the model's order.")
    return names


def _lines(path: Path, text: str) -> list[str]:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    lines = lines[bool(lines) and lines[0].casefold() in _HEADINGS :]
    numbered = [re.fullmatch(r"(\d+)\s*[\s:,;]\s*(\S.*)", line) for line in lines]
    pairs = [(int(match[1]), match[2]) for match in numbered if match]
    return _in_order(path, pairs) if len(pairs) == len(lines) and pairs and min(pairs)[0] <= 1 else lines


def _table(path: Path, text: str) -> list[str]:
    """A column of indices orders the names, and shows which rows above are titles."""
    delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in text.split("\n")))
    try:
        table = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [cells for row in table if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise InputError(f"{path} is broken at line {table.line_num} ({error}). Check its quotes.") from error
    if not rows:
        return []
    columns = list(range(len(rows[-1])))
    index = next((column for column in columns if len(columns) > 1 and rows[-1][column].isdecimal()), None)
    named = [column for column in columns if column != index and rows[-1][column]]
    for number, row in reversed(list(enumerate(rows[:5]))):
        is_data = index is not None and len(row) > index and row[index].isdecimal()
        headed = [c for word in _HEADINGS for c in named if len(row) > c and row[c].casefold() == word]
        if headed and not is_data:
            rows, named = rows[number + 1 :], headed[:1]
            break
    if len(rows) == 1 and index is None:
        return rows[0]
    if len(named) != 1:
        raise InputError(f"It is not clear which column of {path} has the labels. Head that column `name`.")
    if index is None:
        return [row[named[0]] for row in rows if len(row) > named[0]]
    whole = [row for row in rows if len(row) > max(index, named[0]) and row[index].isdecimal()]
    return _in_order(path, [(int(row[index]), row[named[0]]) for row in whole])


def _tree(path: Path, text: str) -> list[str]:
    try:
        tree: Any = json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, yaml.BaseLoader)
    except (json.JSONDecodeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} cannot be parsed ({' '.join(str(error).split())[:200]}). Mend it there.") from error
    if isinstance(tree, Mapping):
        tree = next((tree[key] for key in _NESTS if isinstance(tree.get(key), list | Mapping)), tree)
    if isinstance(tree, Mapping) and all(type(index) is int for index in tree.values()):
        tree = _in_order(path, [(index, name) for name, index in tree.items()])
    elif isinstance(tree, Mapping) and all(key.isdecimal() for key in tree):
        tree = _in_order(path, [(int(index), name) for index, name in tree.items()])
    names = [name[-1] if name and isinstance(name, list) else name for name in tree] if isinstance(tree, list) else [()]
    if not all(isinstance(name, str | int) for name in names):
        raise InputError(f"{path} is not a list of labels, nor a table between indices and labels. Make it one.")
    return list(map(str, names))


def _in_order(path: Path, pairs: list[tuple[int, Any]]) -> list[Any]:
    """Indices may count from 0 or from 1, as long as none is missing or repeated."""
    pairs = sorted(pairs, key=lambda pair: pair[0])
    for expected, (index, _) in enumerate(pairs, min(1, pairs[0][0]) if pairs else 0):
        if index != expected:
            raise InputError(f"{path} has the index {index} where {expected} should be. Number each class once.")
    return [name for _, name in pairs]
