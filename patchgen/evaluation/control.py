"""The control: a harmless sticker that covers exactly what the patch covers."""

from dataclasses import replace

from PIL import Image

from patchgen.patch import Patch
from patchgen.photos.builtin import clutter

_SEED = 1000
_WIDTH_PX = 512


def control_for(patch: Patch) -> Patch:
    """Random shapes in the patch's outline. They are busy, like a patch, but owe nothing to any model."""
    return replace(patch, image=_filled(patch.image.getchannel("A")))


def harmless_patch(mask: Image.Image) -> Patch:
    """What stands in for a patch where none can be trained."""
    return Patch(_filled(mask.resize((_WIDTH_PX, round(_WIDTH_PX * mask.height / mask.width)), Image.Resampling.BOX)))


def _filled(mask: Image.Image) -> Image.Image:
    image = Image.fromarray(clutter(_SEED)).resize(mask.size, Image.Resampling.BILINEAR)
    image.putalpha(mask)
    return image
