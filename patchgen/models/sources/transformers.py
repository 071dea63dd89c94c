"""transformers' classifiers, detectors and backbones, from the Hub or a folder. No code of theirs is run."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.models.detector import corners_of, softmax_odds
from patchgen.models.sources.parts import KINDS, Options, Parts, extra
from patchgen.models.sources.weights import Weights

_AUTO = {"classifier": "ForImageClassification", "detector": "ForObjectDetection", "embedder": ""}
_BILINEAR = 2


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    library = extra("transformers", "hf")
    try:
        with _quiet(library), torch.random.fork_rng(devices=[]):
            config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
            built_as = "".join(config.architectures or ())
            kind = options.get("kind") or next(kind for kind, suffix in _AUTO.items() if suffix in built_as)
            net, loading = getattr(library, f"AutoModel{_AUTO[kind]}").from_pretrained(
                name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
            known = _preprocessing(library, name, kind, needed="mean" not in options)
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise InputError(
            f"transformers cannot load {name} ({str(error).splitlines()[0][:200]}). Check the name and the connection. "
            "A folder needs config.json, the weights and preprocessor_config.json."
        ) from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{name} has no weights for {missing[0]}, so it is not a trained {kind}. Check its kind.")
    if loading["missing_keys"]:
        net.pooler = None  # An untrained layer would scramble the embedding.
    if kind != "embedder" and config.num_labels > 1:
        known["labels"] = [config.id2label.get(index, "N/A") for index in range(config.num_labels)]
    if kind == "detector":
        size = options.get("input_size", known.get("input_size", 224))
        height, width = (size, size) if isinstance(size, int) else size
        read = functools.partial(_read, classes=config.num_labels, height=height, width=width)
        known |= {"read": read, "outputs": "logits", "suppress_iou": None, "resize": "pad", "crop": 1.0}
    return Parts(weights.put_in(net) if weights else net, KINDS[kind], known)


def _read(output: Any, classes: int, height: int, width: int) -> tuple[Tensor, Tensor]:
    """A column beyond the classes is "no object", under a softmax. Without one, each class has its own sigmoid."""
    logits, shares = output["logits"], corners_of(output["pred_boxes"].float())
    boxes = torch.stack([shares[..., edge] * side for edge, side in enumerate((width, height) * 2)], -1)
    return boxes, softmax_odds(logits)[..., :classes] if logits.shape[2] > classes else logits


def _preprocessing(library: Any, name: str, kind: str, *, needed: bool) -> dict[str, Any]:
    try:
        own = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=False).to_dict()
    except OSError:
        if needed:
            raise
        return {}
    size = {key: side for key, side in dict(own.get("size") or {}).items() if side}
    side = size.get("shortest_edge") or size.get("height", 224)
    framing: dict[str, Any] = {"input_size": (side, size.get("width", side))}
    if kind == "detector" and "height" not in size:
        framing["input_size"] = (side, min(size.get("longest_edge", side), side * 4 // 3))
    elif own.get("crop_pct") and side < 384:
        framing["crop"] = own["crop_pct"]
    elif own.get("do_center_crop"):
        kept = dict(own["crop_size"])
        framing = {"input_size": (kept["height"], kept["width"]), "crop": min(1.0, kept["height"] / (side + 1e-6))}
    scale = 255 * own["rescale_factor"] if own.get("do_rescale") else 255
    mean, std = (own["image_mean"], own["image_std"]) if own.get("do_normalize") else (0, 1)
    return framing | {
        "resize": "squash" if "height" in size or (own.get("crop_pct") and side >= 384) else "crop",
        "mean": (torch.tensor(mean) / scale).tolist(),
        "std": (torch.tensor(std) / scale).tolist(),
        "interpolation": "bilinear" if own.get("resample") == _BILINEAR else "bicubic",
        "channels": "bgr" if own.get("do_flip_channel_order") else "rgb",
    }


@contextmanager
def _quiet(library: Any) -> Iterator[None]:
    logging = library.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
