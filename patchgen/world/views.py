"""Chance, drawn into a record. Rendering is a pure function of it."""

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from patchgen.errors import InputError
from patchgen.settings.conditions import Conditions
from patchgen.world.optics import Optics


class Stream(enum.IntEnum):
    """Training and evaluation never share random numbers, even at one seed."""

    TRAINING = 0
    EVALUATION = 1
    START = 2
    PIXELS = 3
    WEIGHTS = 4


def seeded(stream: Stream, *key: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.SeedSequence([stream, *key]).generate_state(1)[0]))


@dataclass(frozen=True)
class Rows:
    """A record whose tensors, and whose inner records, all have one row for each view."""

    def __getitem__(self, rows: slice | Tensor) -> Self:
        values = {name: value[rows] for name, value in vars(self).items() if isinstance(value, Tensor | Rows)}
        return replace(self, **values)

    def split(self, count: int) -> list[Self]:
        return [self[first : first + count] for first in range(0, len(self), count)]

    def to(self, device: torch.device, *, non_blocking: bool = True) -> Self:
        values = {name: value for name, value in vars(self).items() if isinstance(value, Tensor | Rows)}
        return replace(self, **{name: value.to(device, non_blocking=non_blocking) for name, value in values.items()})

    def tensors(self) -> Iterator[Tensor]:
        for value in vars(self).values():
            if isinstance(value, Tensor | Rows):
                yield from value.tensors() if isinstance(value, Rows) else [value]

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))


@dataclass(frozen=True)
class Views(Rows):
    """One row for each view. Fields that share a name with `Conditions` have its units."""

    width_px: Tensor
    centre_px: Tensor
    """(n, 2): x and y, with the frame's top left corner at 0, 0."""
    roll_deg: Tensor
    tilt_deg: Tensor
    tilt_axis_deg: Tensor
    ink_impurity: Tensor
    ink_black: Tensor
    paper_white: Tensor
    print_gamma: Tensor
    """(n, 3): the cast is part of it."""
    print_saturation: Tensor
    exposure_stops: Tensor
    white_balance: Tensor
    """(n, 3) gains."""
    sticker_light_stops: Tensor
    shading: Tensor
    shadow: Tensor
    glare: Tensor
    light_angle_deg: Tensor
    light_spot: Tensor
    """(n, 2): the point on the sticker, from -1 to 1, of the highlight and of the shadow's edge."""
    defocus_px: Tensor
    motion_px: Tensor
    motion_angle_deg: Tensor
    noise: Tensor
    noise_offset: Tensor
    """(n, 2), from 0 to 1: which part of a fixed field of noise this view gets."""
    chroma_blur_px: Tensor
    jpeg_quality: Tensor
    lean: Tensor | None = None
    """(n, 3, 3): the perspective of the object that the sticker lies on, about the sticker's centre."""
    bend_deg: Tensor | None = None
    crease: Tensor | None = None
    folds: Tensor | None = None
    """(n, 3, 3): the frequency, direction and phase of three folds."""

    @classmethod
    def joined(cls, parts: Sequence[Views]) -> Views:
        names = [name for name, value in vars(parts[0]).items() if value is not None]
        return cls(**{name: torch.cat([getattr(part, name) for part in parts]) for name in names})


def draw_views(count: int, conditions: Conditions, optics: Optics, aspect: float, generator: torch.Generator) -> Views:
    """Draw views of a patch whose height is `aspect` times its width."""

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(count, *shape, generator=generator)

    is_flat = not conditions.uses("bend_deg", "crease")
    names = [field.name for field in fields(Views) if not (is_flat and field.default is None)]
    drawn = {name: uniform(*limits) for name in names if (limits := _limits(conditions, name))}
    if not is_flat:
        drawn["folds"] = torch.stack([uniform(3, 9, 3), uniform(0, math.pi, 3), uniform(0, 2 * math.pi, 3)], 2)
    drawn["print_gamma"] = drawn["print_gamma"][:, None] * (1 + conditions.print_cast * uniform(-1, 1, 3))
    drawn["shadow"] *= uniform(0, 1) < conditions.shadow_chance
    drawn["glare"] *= uniform(0, 1) < conditions.glare_chance
    width_px = uniform(*optics.width_px)
    frame = torch.tensor([optics.width, optics.height])
    corner, far_corner = torch.tensor(conditions.region).view(2, 2) * frame
    extent = width_px[:, None] * torch.tensor([1, aspect * optics.stretch])
    return Views(
        width_px=width_px,
        centre_px=corner + extent / 2 + (far_corner - corner - extent) * uniform(0, 1, 2),
        tilt_axis_deg=uniform(0, 360),
        white_balance=1 + conditions.white_balance * uniform(-1, 1, 3),
        light_angle_deg=uniform(0, 360),
        light_spot=uniform(-0.7, 0.7, 2),
        motion_angle_deg=uniform(0, 180),
        noise_offset=uniform(0, 1, 2),
        **drawn,
    )


def room_px(conditions: Conditions, optics: Optics, aspect: float) -> float:
    """The widest patch that fits where it may lie."""
    left, top, right, bottom = conditions.region
    return min((right - left) * optics.width, (bottom - top) * optics.height / (aspect * optics.stretch))


def check_fit(conditions: Conditions, optics: Optics, aspect: float) -> None:
    """Refuse a patch that, at its largest, does not fit where it may lie."""
    if optics.width_px[1] > (room := room_px(conditions, optics, aspect)) + 1e-3 and not optics.cover:
        raise InputError(
            f"At size {optics.size[1]:.2f} this shape does not fit in the frame or its allowed region. "
            f"Keep --size at or below {math.floor(100 * room / optics.side) / 100}."
        )


def _limits(conditions: Conditions, name: str) -> tuple[float, float] | None:
    value = getattr(conditions, name, None)
    return value if isinstance(value, tuple) else None
