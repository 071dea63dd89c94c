"""Scenes that need no download: crops of the public-domain and CC0 photos that scikit-image ships.

A patch wins too easily where nothing competes with it, so every scoring scene shows a real object. Training scenes
come from other photos and from generated clutter.
"""

import functools
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from patchgen.images import open_opaque
from patchgen.photos.photo import Photo, Picture

SCORING = ("chelsea.png", "coffee.png", "motorcycle_left.png", "camera.png", "astronaut.png", "rocket.jpg", "coins.png")
TRAINING = ("brick.png", "grass.png", "gravel.png", "ihc.png", "clock_motion.png")
SCORING_CROPS, TRAINING_CROPS, CLUTTER_SCENES = 29, 6, 34
ZOOM = (0.55, 1.0)
"""Of a photo's shorter side to the scene's. Close-ups alone would be harder to beat than ordinary photos are."""
SIDE = 320


def builtin_photos() -> list[Photo]:
    crops = [
        Photo(f"{Path(name).stem}-{n}", functools.partial(_crop, name, n), family=Path(name).stem, held_out=held_out)
        for names, count, held_out in ((TRAINING, TRAINING_CROPS, False), (SCORING, SCORING_CROPS, True))
        for name in names
        for n in range(count)
    ]
    return crops + [Photo(f"clutter-{n}", functools.partial(clutter, n), held_out=False) for n in range(CLUTTER_SCENES)]


@functools.cache
def _source(name: str) -> Image.Image:
    return open_opaque(str(files("skimage") / "data" / name))


def _crop(name: str, number: int, _at_least_px: int) -> Picture:
    random = np.random.default_rng([number, *name.encode()])
    source = _source(name)
    side = min(source.size) / random.uniform(*ZOOM)
    width, height = (round(length * SIDE / side) for length in source.size)
    scene = source.resize((6, 6), Image.Resampling.BOX).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    left, top = (int((SIDE - length) * random.uniform(0.2, 0.8)) for length in (width, height))
    scene.paste(source.resize((width, height), Image.Resampling.BILINEAR), (left, top))
    picture = np.asarray(scene)
    return np.array(picture[:, ::-1] if number % 2 else picture)


def clutter(number: int, _at_least_px: int = SIDE) -> Picture:
    """Overlapping shapes whose sizes follow the power law of natural images."""
    random = np.random.default_rng(number)
    image = Image.new("RGB", (SIDE, SIDE), "grey")
    draw = ImageDraw.Draw(image)
    tones = random.uniform(30, 225, (6, 1)) + random.normal(0, 30, (6, 3))
    radii = np.sort(5 / np.sqrt(random.uniform(0.001, 1, 500)))[::-1, None] * random.uniform(0.5, 1.5, (500, 2))
    centres = random.uniform(0, SIDE, (500, 2))
    colours = (random.choice(tones, 500) + random.normal(0, 20, (500, 1))).clip(0, 255).astype(int)
    for n, (box, colour) in enumerate(zip(np.hstack([centres - radii, centres + radii]), colours, strict=True)):
        (draw.ellipse if n % 3 else draw.rectangle)(box.tolist(), fill=tuple(colour.tolist()))
    return np.array(image)
