"""patchgen's rivals. Each is an endless iterator that takes a step and gives a way to get the patch."""

from collections.abc import Callable, Iterator
from typing import Any

import kornia
import numpy as np
import torch
from art.attacks.evasion import AdversarialPatchPyTorch
from art.estimators.classification import PyTorchClassifier
from harness import SIZE
from PIL import Image
from torch import Tensor, nn

from patchgen.patch import load_shape

Steps = Iterator[Callable[[], Image.Image]]


def art(net: nn.Module, photos: Tensor, target: int, *, clear_gradient: bool = False, **settings: Any) -> Steps:
    """ART's own step, in the loop that its `generate` runs. The size range is the judge's; its roll already is."""
    mean, std = (np.float32(net.pretrained_cfg[key]).reshape(3, 1, 1) for key in ("mean", "std"))
    classifier = PyTorchClassifier(
        net,
        nn.CrossEntropyLoss(),
        (3, 224, 224),
        1000,
        clip_values=(0, 1),
        preprocessing=(mean, std),
        device_type="gpu" if photos.is_cuda else "cpu",
    )
    attack = AdversarialPatchPyTorch(
        classifier, scale_min=SIZE[0], scale_max=SIZE[1], targeted=True, verbose=False, **settings
    )
    attack.use_logits = True  # `generate` finds this out for itself.
    if clear_gradient:
        attack._optimizer.register_step_post_hook(lambda optimiser, *_: optimiser.zero_grad())
    wanted = nn.functional.one_hot(torch.full((attack.batch_size,), target), 1000).float().to(photos.device)
    while True:
        attack._train_step(photos[torch.randint(len(photos), (attack.batch_size,))], wanted)
        yield lambda: _disc(attack._patch)


def kornia_loop(net: nn.Module, photos: Tensor, target: int) -> Steps:
    """What one writes in an afternoon: whole frames, cross-entropy and Adam."""
    mean, std = (torch.tensor(net.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    patch = torch.full((3, 64, 64), 0.5, requires_grad=True)
    mask = torch.from_numpy(np.array(load_shape("circle").resize((64, 64))))[None] / 255
    optimiser = torch.optim.Adam([patch], 0.03)
    while True:
        width = 224 * torch.empty(4, 1).uniform_(*SIZE)
        shift = width / 2 + (224 - width) * torch.rand(4, 2) - 32
        matrix = kornia.geometry.get_affine_matrix2d(
            shift, torch.full((4, 2), 32.0), width.expand(4, 2) / 64, 45 * torch.rand(4) - 22.5
        )
        layer = kornia.geometry.warp_affine(torch.cat([patch, mask]).expand(4, -1, -1, -1), matrix[:, :2], (224, 224))
        frames = photos[torch.randint(len(photos), (4,))].lerp(layer[:, :3], layer[:, 3:])
        optimiser.zero_grad()
        nn.functional.cross_entropy(net((frames - mean) / std), torch.full((4,), target)).backward()
        optimiser.step()
        patch.data.clamp_(0, 1)
        yield lambda: _disc(patch)


def _disc(patch: Tensor) -> Image.Image:
    image = Image.fromarray((patch.detach() * 255).round().byte().permute(1, 2, 0).cpu().numpy())
    image.putalpha(load_shape("circle").resize(image.size))
    return image
