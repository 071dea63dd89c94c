"""The soft proof: the patch as a printer will make it."""

import torch
from PIL import Image

from patchgen.world import srgb
from patchgen.world.pictures import to_image
from patchgen.world.render import World

PRINTERS = 32


def soft_proof(image: Image.Image, world: World) -> Image.Image:
    """An RGBA patch as the average of this world's printers makes it, with bare paper shown as white."""
    colours, _ = world.sticker(image)
    views = world.draw(PRINTERS, torch.Generator().manual_seed(0)).to(world.device)
    reflectance = world.printer.print(colours, world.printer.setup(views)) / views.paper_white.view(-1, 1, 1, 1)
    proof = to_image(srgb.encode(reflectance.mean(0))).resize(image.size, Image.Resampling.BICUBIC)
    proof.putalpha(image.getchannel("A"))
    return proof
