"""The grammar of `--model`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from patchgen.errors import InputError

PREFIXES = {"timm": "timm", "torchvision": "torchvision", "hf": "transformers", "lab": "lab"}
SUFFIXES = {".onnx": "onnx", ".pt2": "exported"}
"""Each names a module of `patchgen.models.sources`, which is imported only when it is asked for."""
_WEIGHTS = r"\.(?:safetensors|pt|pth|bin|ckpt|tar)"
_BASE = rf"(?:(?:{'|'.join(PREFIXES)}):[^@]+|.+\.py:\w+|.+\.pt2|.+\.onnx)"


@dataclass(frozen=True)
class Spec:
    source: str
    prefix: str = ""
    file: str = ""
    """The file or folder that holds the model, if one does."""
    rest: str = ""
    weights: str = ""

    @classmethod
    def parse(cls, text: str, folder: Path = Path()) -> Spec:
        """A relative path starts from `folder`."""
        if match := re.fullmatch(rf"({_BASE})@(.+{_WEIGHTS})", text, re.IGNORECASE):
            return replace(cls.parse(match[1], folder), weights=match[2])
        prefix, _, name = text.partition(":")
        if prefix == "hf" and name and (folder / Path(name).expanduser()).is_dir():
            return cls("transformers", file=name)
        if prefix in PREFIXES:
            return cls(PREFIXES[prefix], f"{prefix}:", rest=name)
        if match := re.fullmatch(r"(.+\.py)(:\w+)", text, re.IGNORECASE):
            return cls("python", file=match[1], rest=match[2])
        if source := SUFFIXES.get(Path(text).suffix.lower()):
            return cls(source, file=text)
        if re.fullmatch(f".+{_WEIGHTS}", text, re.IGNORECASE):
            raise InputError(f"{text} holds weights but no architecture. Name both, as in timm:resnet18@{text}.")
        if Path(text).is_absolute() or (text and (folder / Path(text).expanduser()).is_dir()):
            return cls("transformers", file=text)
        raise InputError(
            f"{text!r} is not a model spec. Give timm:NAME, torchvision:NAME, hf:REPO, a transformers folder, "
            "FILE.onnx, FILE.pt2 or FILE.py:FUNCTION."
        )

    def __str__(self) -> str:
        return self.prefix + self.name + (self.weights and f"@{self.weights}")

    @property
    def name(self) -> str:
        return self.file + self.rest

    @property
    def title(self) -> str:
        """How reports name it: without the folders of its files."""
        return str(self.with_paths(lambda path: Path(path).name))

    @property
    def runs_code(self) -> bool:
        """Whether loading it could run code that came with it, rather than only read weights."""
        return self.source in {"python", "exported"}

    @property
    def is_bare(self) -> bool:
        """Whether it brings neither its own labels nor its own preprocessing."""
        return bool(self.weights) or self.source in SUFFIXES.values()

    def with_paths(self, change: Callable[[str], str]) -> Spec:
        return replace(self, file=self.file and change(self.file), weights=self.weights and change(self.weights))
