"""MNIST, or anything else in its four IDX files."""

import contextlib
import gzip
import io
import math
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.photos.examples import Examples

MAX_BYTES = 1_000_000_000


def holds_idx(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("*idx[13]-ubyte*"))


def read_mnist(folder: Path | None) -> tuple[Examples, Examples]:
    """The training and the test digits. With no folder, torchvision downloads them once."""
    folder = folder or _downloaded()
    return _split(folder, "train"), _split(folder, "t10k")


def _split(folder: Path, prefix: str) -> Examples:
    frames, classes = _read(folder, f"{prefix}-images", 3), _read(folder, f"{prefix}-labels", 1)
    if len(frames) != len(classes) or not len(frames):
        raise InputError(f"{folder} has {len(frames)} {prefix} images but {len(classes)} labels. Download them again.")
    names = [f"{prefix}-{number}" for number in range(len(frames))]
    return Examples(frames[:, None], classes.long(), names, names, "MNIST" if folder.name == "raw" else folder.name)


def _read(folder: Path, stem: str, dimensions: int) -> Tensor:
    path = min(filter(Path.is_file, folder.glob(f"{stem}?idx{dimensions}-ubyte*")), default=None)
    if path is None:
        raise InputError(f"{folder} has no {stem}-idx{dimensions}-ubyte. It needs all four IDX files, gzipped or not.")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            magic, *shape = np.frombuffer(file.read(4 + 4 * dimensions), ">u4").tolist()
            if magic != 0x800 + dimensions or math.prod(shape) > MAX_BYTES:
                raise ValueError("its header is wrong")
            return torch.from_numpy(np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape).copy())
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a whole IDX file of bytes ({error}). Download it again.") from error


def _downloaded() -> Path:
    from torchvision.datasets import MNIST

    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return Path(MNIST(Path(torch.hub.get_dir()).parent / "datasets", download=True).raw_folder)
    except (OSError, RuntimeError) as error:
        raise InputError("MNIST could not be downloaded. Give --photos with a folder of its four IDX files.") from error
