"""How a picture becomes a model's input: its own resize and crop."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

Resize = Literal["crop", "squash", "pad"]
PAD_GREY = 114


@dataclass(frozen=True)
class Framing:
    """Photos and camera frames both go through `apply`, so one picture gives one set of scores."""

    height: int = 224
    width: int = 224
    crop: float = 1.0
    """Share of the resized picture's side that the centre crop keeps."""
    resize: Resize = "crop"
    """A picture of other proportions is cut down to the input's, stretched to them, or given grey bars."""
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    def resized(self, width: int, height: int) -> tuple[int, int]:
        """Width and height of a picture after the resize and before the crop."""
        least_width, least_height = int(self.width / self.crop), int(self.height / self.crop)
        if self.resize == "squash":
            return least_width, least_height
        if (width * least_height >= height * least_width) == (self.resize == "crop"):
            return max(1, width * least_height // height), least_height
        return least_width, max(1, height * least_width // width)

    def seen_box(self, width: int, height: int) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the part of a picture that the model sees."""
        new_width, new_height = self.resized(width, height)
        left, top = self._corner(new_width, new_height)
        across, down = width / new_width, height / new_height
        return left * across, top * down, (left + self.width) * across, (top + self.height) * down

    def apply(self, picture: Tensor) -> Tensor:
        """From 8-bit (height, width, 3) of any size to 8-bit (3, height, width) of the model's size."""
        width, height = self.resized(picture.shape[1], picture.shape[0])
        batch = picture[None].permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
        resized = interpolate(batch, (height, width), mode=self.interpolation, antialias=True)[0]
        left, top = self._corner(width, height)
        return pad(
            resized, (-left, left + self.width - width, -top, top + self.height - height), value=PAD_GREY
        ).contiguous()

    def _corner(self, width: int, height: int) -> tuple[int, int]:
        return round((width - self.width) / 2), round((height - self.height) / 2)
