"""PGD beside foolbox's and ART's: the same model, pictures, radius and number of steps.

The rivals step 2.5 radii in all, as Madry et al. do, and keep their results in floating point.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import foolbox
import torch
from art.attacks.evasion import ProjectedGradientDescent
from art.estimators.classification import PyTorchClassifier
from torch import Tensor, nn

import patchgen
from patchgen.attacks.pixels import PixelAttack
from patchgen.goals.classifying import Untargeted
from patchgen.photos.examples import Examples
from patchgen.photos.mnist import holds_idx, read_mnist


class Bare(nn.Module):
    def __init__(self, model: patchgen.Classifier) -> None:
        super().__init__()
        self.net, self.forward = model.net.requires_grad_(False), model.scores


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--photos", type=Path, required=True, help="labelled photos, or IDX files")
    arguments.add_argument("--model", default="timm:resnet18.tv_in1k")
    arguments.add_argument("--levels", type=float, default=1, help="epsilon, in levels of 255")
    arguments.add_argument("--norm", choices=["linf", "l2"], default="linf")
    arguments.add_argument("--steps", type=int, default=10)
    arguments.add_argument("--images", type=int, default=64)
    options = arguments.parse_args()
    model, epsilon, steps = patchgen.load_model(options.model), options.levels / 255, options.steps
    if holds_idx(options.photos):
        examples = read_mnist(options.photos)[1].sample(options.images)
    else:
        examples = Examples.of(patchgen.Photos.open(options.photos).sample(options.images), model)
    with torch.no_grad():
        right = model(examples.frames).argmax(1) == examples.classes
    pixels, classes, net, batch = examples.frames[right], examples.classes[right], Bare(model).eval(), model.batch_size
    frames, is_linf = pixels / 255, options.norm == "linf"

    def ours() -> Tensor:
        attack = PixelAttack("pgd", epsilon, options.norm, steps)
        return attack(model, Untargeted(model), pixels, classes, torch.Generator().manual_seed(0)) / 255

    def by_foolbox() -> Tensor:
        attack = (foolbox.attacks.LinfPGD if is_linf else foolbox.attacks.L2PGD)(steps=steps, rel_stepsize=2.5 / steps)
        wrapped, batches = (
            foolbox.PyTorchModel(net, (0, 1)),
            zip(frames.split(batch), classes.split(batch), strict=True),
        )
        return torch.cat([attack(wrapped, some, wanted, epsilons=epsilon)[1] for some, wanted in batches])

    def by_art() -> Tensor:
        shape, loss = frames.shape[1:], nn.CrossEntropyLoss()
        wrapped = PyTorchClassifier(net, loss, shape, len(model.labels), clip_values=(0, 1), device_type="cpu")
        settings = {"eps": epsilon, "eps_step": 2.5 * epsilon / steps, "max_iter": steps, "num_random_init": 1}
        attack = ProjectedGradientDescent(wrapped, "inf" if is_linf else 2, batch_size=batch, verbose=False, **settings)
        return torch.from_numpy(attack.generate(frames.numpy(), classes.numpy()))

    contenders: dict[str, Callable[[], Tensor]] = {"patchgen": ours, "foolbox": by_foolbox, "ART": by_art}
    for name, attack in contenders.items():
        start = time.perf_counter()
        attacked = attack()
        seconds = time.perf_counter() - start
        with torch.no_grad():
            fooled = int((model(attacked).argmax(1) != classes).sum())
        print(f"{name}: {fooled} of {len(classes)} fooled in {seconds:.2f} s")


if __name__ == "__main__":
    main()
