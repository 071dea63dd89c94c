"""timm's models, with the preprocessing that their weights name."""

import difflib
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.data import ImageNetInfo, infer_imagenet_subset

from patchgen.errors import InputError
from patchgen.models.embedder import Embedder
from patchgen.models.sources.parts import Options, Parts, kind_in
from patchgen.models.sources.weights import Weights


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    _check_name(name, timm.list_pretrained() + (timm.list_models() if weights else []))
    channels = 1 if weights and options.get("channels") == "grey" else 3
    net: Any = _own(name, weights, channels, options) if weights else _downloaded(name)
    config, kind = net.pretrained_cfg, kind_in(options, "classifier" if net.num_classes else "embedder")
    if kind is Embedder:
        net.reset_classifier(0)
    elif not net.num_classes:
        raise InputError(f"timm:{name} has no classifier head. Choose weights that were trained on labels.")
    labels = config.get("label_names") if net.num_classes == config["num_classes"] else None
    if labels is None and net.num_classes == config["num_classes"] and (subset := infer_imagenet_subset(net)):
        info = ImageNetInfo(subset)
        labels = [info.index_to_description(index) for index in range(info.num_classes())]
    mean, std = (config[key] if channels == 3 else sum(config[key]) / len(config[key]) for key in ("mean", "std"))
    known = {
        "labels": labels,
        "mean": mean,
        "std": std,
        "input_size": config["input_size"][1:],
        "crop": min(1.0, config["crop_pct"]),
        "resize": "squash" if config["crop_mode"] == "squash" else "crop",
        "interpolation": "bilinear" if config["interpolation"] == "bilinear" else "bicubic",
    }
    return Parts(net.eval(), kind, known)


def _check_name(name: str, known: list[str]) -> None:
    if name not in known and not any(other.startswith(f"{name}.") for other in known):
        architecture = name.partition(".")[0]
        close = [other for other in known if other.startswith(f"{architecture}.")]
        close = close or difflib.get_close_matches(
            architecture, sorted({other.partition(".")[0] for other in known}), n=4
        )
        hint = f"Close ones: {', '.join(close)}." if close else "`timm.list_pretrained()` has their names."
        raise InputError(f"timm has no pretrained model called {name!r}. {hint}")


def _own(name: str, weights: Weights, channels: int, options: Options) -> torch.nn.Module:
    is_fixed = getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False)
    size: dict[str, Any] = {"img_size": options["input_size"]} if is_fixed and "input_size" in options else {}
    return weights.fitted(lambda classes: timm.create_model(name, num_classes=classes, in_chans=channels, **size))


def _downloaded(name: str) -> torch.nn.Module:
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    cached = try_to_load_from_cache(repository, "model.safetensors") if repository else None
    offline = {"file": cached} if isinstance(cached, str) else None
    try:
        with torch.random.fork_rng(devices=[]):
            return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=offline)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The weights of timm:{name} are not cached and could not be downloaded ({type(error).__name__}). "
            f"Connect to the internet once, or give a local file as timm:{name}@FILE."
        ) from error
