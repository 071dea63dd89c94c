"""Simulated prints and films for the tests. Nothing here uses the product's renderer or its printer models."""

import io
import time

import cv2
import numpy as np
import pypdfium2
from PIL import Image, ImageCms

FRAME = (1280, 720)


def page(pdf, number=0, per_mm=4):
    """One page as RGB."""
    return np.array(pypdfium2.PdfDocument(pdf)[number].render(scale=per_mm * 25.4 / 72).to_pil().convert("RGB"))


def press(rgb, profile):
    srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    inks = ImageCms.profileToProfile(Image.fromarray(rgb), srgb, str(profile), intent, "CMYK")
    return 0.02 + 0.88 * (np.float32(ImageCms.profileToProfile(inks, str(profile), srgb, intent, "RGB")) / 255) ** 2.2


def inkjet(rgb):
    """No colour management, heavy dot gain and muddy inks. Like the other printers, it gives reflectance."""
    ink = (1 - np.float32(rgb) / 255) ** 0.75
    return 0.025 + 0.87 * np.exp(-ink @ np.float32([[2.6, 0.9, 0.3], [0.45, 2.5, 1.0], [0.1, 0.25, 2.4]]))


def starved(rgb):
    """A poor printer: hardly any magenta, cyan leaking into the yellow, and crushed shadows."""
    cyan, magenta, yellow = np.moveaxis(1 - np.float32(rgb) / 255, -1, 0)
    inks = np.stack([1.5 * cyan + 0.35 * yellow, 0.35 * magenta + 0.55 * cyan, 1.4 * yellow**0.7], -1).clip(0, 1)
    return 0.04 + 0.85 * (1 - inks) ** 2.2


def photograph(
    reflectance,
    background,
    *,
    distance_m,
    tilt_deg=0,
    axis_deg=0,
    roll_deg=0,
    shift_m=(0, 0),
    per_mm=4,
    fov_deg=70,
    light=0.9,
    slope=0.0,
    blur_px=0.8,
    quality=85,
    seed=0,
):
    """A flat print seen by a pinhole camera, as RGB. The tilt is from the line of sight to the print's centre."""
    height, width = background.shape[:2]
    focal = width / 2 / np.tan(np.radians(fov_deg / 2))
    sight = np.array([*shift_m, distance_m]) / np.linalg.norm([*shift_m, distance_m])
    axis = np.radians(axis_deg)
    turn = (
        cv2.Rodrigues(np.cross([0, 0, 1], sight))[0]
        @ cv2.Rodrigues(np.radians(tilt_deg) * np.array([np.cos(axis), np.sin(axis), 0]))[0]
        @ cv2.Rodrigues(np.array([0, 0, np.radians(roll_deg)]))[0]
    )
    lit = reflectance * light * (1 + slope * np.linspace(-0.5, 0.5, reflectance.shape[1], dtype=np.float32))[:, None]
    shrink = min(1, 1.3 * focal / distance_m / 1000 / per_mm)
    layer = cv2.resize(
        np.dstack([lit, np.ones(lit.shape[:2])]).astype(np.float32),
        None,
        fx=shrink,
        fy=shrink,
        interpolation=cv2.INTER_AREA,
    )
    box = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    points = box * reflectance.shape[1::-1] / per_mm / 1000 @ turn[:, :2].T + distance_m * sight
    seen = focal * points[:, :2] / points[:, 2:] + (width / 2 - 0.5, height / 2 - 0.5)
    warp = cv2.getPerspectiveTransform(np.float32((box + 0.5) * layer.shape[1::-1] - 0.5), np.float32(seen))
    layer = cv2.warpPerspective(layer, warp, (width, height))
    scene = cv2.LUT(background, np.float32(np.linspace(0, 1, 256) ** 2.2)) * (1 - layer[..., 3:]) + layer[..., :3]
    frame = cv2.pow(cv2.GaussianBlur(scene, (0, 0), blur_px).clip(1e-6, 1), 1 / 2.2) * 255
    frame += np.random.default_rng(seed).standard_normal((height, width, 1), np.float32) * 1.5
    Image.fromarray(frame.clip(0, 255).round().astype(np.uint8)).save(saved := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(saved))


def plain(grey=120):
    return np.full((*FRAME[::-1], 3), grey, np.uint8)


def cut_out_card(pdf, number):
    """The card on a page of cards.pdf, cut along its line as a person would: a cell's width outside its markers."""
    picture = page(pdf, number)
    quads = np.concatenate(
        cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), _close()).detectMarkers(
            picture
        )[0]
    )
    spare = np.ptp(quads[0], axis=0).max() / 6
    (left, top), (right, bottom) = (quads.min((0, 1)) - spare).astype(int), (quads.max((0, 1)) + spare).astype(int)
    return picture[top + 1 : bottom + 1, left + 1 : right + 1]


def _close():
    parameters = cv2.aruco.DetectorParameters()
    parameters.minMarkerDistanceRate = 0.02
    return parameters


def paper(rgb):
    """A faithful printer."""
    return 0.02 + 0.88 * (np.float32(rgb) / 255) ** 2.2


def write_video(path, frames, rate=10):
    writer = None
    for frame in frames:
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.shape[1::-1])
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


class PacedCamera:
    """Behaves as a live camera does: frames come at its own pace, and it grants only some of what it is asked."""

    def __init__(self, picture, *, rate=30, frames=10**9, then_hangs=False, opens=True):
        """`picture` gives the RGB frame for an index."""
        self.picture, self.rate, self.frames, self.then_hangs, self.opens = picture, rate, frames, then_hangs, opens
        self.index, self.released, self.values = 0, False, {cv2.CAP_PROP_FPS: rate}

    def isOpened(self):
        return self.opens

    def read(self):
        time.sleep(1 / self.rate)
        if self.index == self.frames:
            time.sleep(3 * self.then_hangs)
            return False, None
        self.index += 1
        return True, cv2.cvtColor(self.picture(self.index - 1), cv2.COLOR_RGB2BGR)

    def get(self, key):
        return self.values.get(key, 0)

    def set(self, key, value):
        if key == cv2.CAP_PROP_EXPOSURE:
            self.values[key] = min(value, 100)
        return True

    def release(self):
        self.released = True
