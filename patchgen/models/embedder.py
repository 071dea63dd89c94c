"""A model that gives each picture a vector, to be compared with others."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import normalize

from patchgen.models.model import Model

_KEYS = ("image_embeds", "pooler_output", "last_hidden_state")


class Embedder(Model):
    """Two pictures match when the cosine of their vectors reaches `score_threshold`.

    With no threshold, one is set on clean pairs of different items, so that `false_match_rate` of them match.
    """

    kind = "embedder"

    def __init__(
        self, net: nn.Module, *, score_threshold: float | None = None, false_match_rate: float = 0.01, **options: Any
    ) -> None:
        self.threshold, self.false_match_rate = score_threshold, false_match_rate
        options["labels"] = None
        super().__init__(net, **options)

    def operating(self, threshold: float | None) -> str:
        how = f", which {100 * self.false_match_rate:g}% of clean pairs of different items reach"
        return f"A match is a cosine of {threshold:.3f} or more{how * (self.threshold is None)}."

    def to_scores(self, output: Any) -> Tensor:
        """Unit vectors. Of tokens the first is taken, and of a feature map the average."""
        if isinstance(output, Mapping):
            output = output[next((key for key in _KEYS if key in output), _KEYS[0])]
        elif isinstance(output, tuple | list):
            output = output[0]
        vectors = output.mean((2, 3)) if output.ndim == 4 else output[:, 0] if output.ndim == 3 else output
        return normalize(vectors.float(), dim=1)
