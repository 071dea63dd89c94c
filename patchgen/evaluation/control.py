"""The control: a harmless sticker that covers exactly what the patch covers."""

from PIL import Image

from patchgen.patch import Patch
from patchgen.photos.builtin import clutter

_SEED = 1000


def control_for(patch: Patch) -> Patch:
    """Random shapes in the patch's outline. They are busy, like a patch, but owe nothing to any model."""
    image = Image.fromarray(clutter(_SEED)).resize(patch.image.size, Image.Resampling.BILINEAR)
    image.putalpha(patch.image.getchannel("A"))
    return Patch(image, patch.size_mm, patch.purpose)
