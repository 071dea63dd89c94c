"""Pretrained timm models, with the preprocessing that their weights name."""

import difflib

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.data import ImageNetInfo, infer_imagenet_subset

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier


def load(name: str) -> Classifier:
    known = timm.list_pretrained()
    if name not in known and not any(other.startswith(f"{name}.") for other in known):
        architecture = name.partition(".")[0]
        close = [other for other in known if other.startswith(f"{architecture}.")]
        close = close or difflib.get_close_matches(
            architecture, sorted({other.partition(".")[0] for other in known}), n=4
        )
        hint = f"Close ones: {', '.join(close)}." if close else "`timm.list_pretrained()` has their names."
        raise InputError(f"timm has no pretrained model called {name!r}. {hint}")
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    cached = try_to_load_from_cache(repository, "model.safetensors") if repository else None
    try:
        with torch.random.fork_rng(devices=[]):
            net = timm.create_model(
                name, pretrained=True, pretrained_cfg_overlay={"file": cached} if isinstance(cached, str) else None
            )
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The weights of timm:{name} are not cached and could not be downloaded ({type(error).__name__}). "
            "Connect to the internet once, or load a local file through --model FILE.py:FUNCTION."
        ) from error
    config = vars(net)["pretrained_cfg"]
    if not config["num_classes"]:
        raise InputError(f"timm:{name} has no classifier head. Choose weights that were trained on labels.")
    labels = config.get("label_names")
    if labels is None and (subset := infer_imagenet_subset(net)):
        info = ImageNetInfo(subset)
        labels = [info.index_to_description(index) for index in range(info.num_classes())]
    return Classifier(
        net.eval(),
        labels=labels,
        mean=config["mean"],
        std=config["std"],
        input_size=config["input_size"][1:],
        crop=min(1.0, config["crop_pct"]),
        resize="squash" if config["crop_mode"] == "squash" else "crop",
        interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        name=f"timm:{name}",
    )
