"""Reading what users wrote, and writing so that a crash or a full disk never leaves half a file."""

import os
from pathlib import Path

from patchgen.errors import InputError

StrPath = str | os.PathLike[str]
HEIF_SUFFIXES = {".heic", ".heif"}
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"}
PICTURE_SUFFIXES |= {".ppm", ".pgm", *HEIF_SUFFIXES}
LITTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
"""How the names of folders that systems leave behind start."""


def write_atomically(path: StrPath, content: bytes | str) -> Path:
    """Replace `path` with `content` in one step. Text is written as UTF-8."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Free some space or choose another place.") from error
    return path


def read_text(path: Path, *, max_bytes: int) -> str:
    """A UTF-8 file that a user wrote, with or without a byte-order mark, with any line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than {max_bytes / 1e6:g} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
