"""Which card is in view, how far away and at what angle."""

import math
from dataclasses import dataclass

import numpy as np

from eval_camera.evidence import PictureQuality
from eval_camera.frames import Bgr
from eval_camera.lens import Lens
from eval_camera.markers import Found, edge_blur_px, find_markers, find_mirrored
from patchgen.patch import Patch
from patchgen.photos.opencv import cv2
from printables.card import FIRST_IDS, Card, Shown

MAX_MISFIT = 0.03
"""Largest distance of a corner from where the pose puts it, as a share of the markers' spread."""
IDLE_SEARCH_EVERY = 4
IDLE_AFTER = 30
"""After this many frames with no card, only every few frames of a video are searched."""


@dataclass(frozen=True)
class Sighting:
    shown: Shown
    distance_m: float
    tilt_deg: float
    roll_deg: float
    width_px: float
    """The patch's width, were it square on, in sensor pixels."""
    patch_px: np.ndarray
    card_px: np.ndarray
    """Both (4, 2): corners in the frame."""
    markers: Found
    mirrored: bool


class CardFinder:
    """Follows a card from frame to frame, searching near its last place before the whole frame."""

    def __init__(self, patch: Patch, lens: Lens, *, stills: bool) -> None:
        self._cards = [Card(patch, shown) for shown in FIRST_IDS]
        self._corners_mm = [{marker.id: marker.corners_mm for marker in card.markers} for card in self._cards]
        self._lens, self._stills = lens, stills
        self._last: Sighting | None = None
        self._misses = 0

    def find(self, bgr: Bgr) -> Sighting | None:
        sighting = None if self._stills or self._last is None else self._near(bgr, self._last)
        if sighting is None or len(sighting.markers) < 3:
            sighting = self._anywhere(bgr) or sighting
        self._last, self._misses = sighting, 0 if sighting else self._misses + 1
        return sighting

    def _near(self, bgr: Bgr, last: Sighting) -> Sighting | None:
        margin = 0.15 * np.ptp(last.card_px, axis=0).max()
        corner = np.maximum(last.card_px.min(0) - margin, 0).astype(int)
        right, bottom = np.maximum(last.card_px.max(0) + margin, 0).astype(int)
        part = bgr[corner[1] : bottom, corner[0] : right]
        if min(part.shape[:2]) < 32:
            return None
        grey = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
        # The patch is the busiest thing in the picture, and tracing it would take most of the search's time.
        inner = last.patch_px.mean(0) + 0.9 * (last.patch_px - last.patch_px.mean(0))
        cv2.fillConvexPoly(grey, (inner - corner).astype(np.int32), (128,))
        found = (find_mirrored if last.mirrored else find_markers)(grey, thorough=False)
        return self._pose({id_: quad + corner for id_, quad in found.items()}, bgr.shape, last.mirrored)

    def _anywhere(self, bgr: Bgr) -> Sighting | None:
        idle = not self._stills and self._misses >= IDLE_AFTER
        turn, rest = divmod(self._misses, IDLE_SEARCH_EVERY) if idle else (self._misses, 0)
        if rest:
            return None
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        sighting = self._pose(find_markers(grey, thorough=self._stills or not idle), bgr.shape, False)
        if sighting is None and (self._stills or turn % 4 == 0):
            return self._pose(find_mirrored(grey, thorough=self._stills), bgr.shape, True)
        return sighting

    def _pose(self, found: Found, shape: tuple[int, ...], mirrored: bool) -> Sighting | None:
        card, layout = max(zip(self._cards, self._corners_mm, strict=True), key=lambda c: len(c[1].keys() & found))
        markers = {id_: found[id_] for id_ in layout if id_ in found}
        if len(markers) < 2:  # One marker gives a poor pose, and clutter can pass for one.
            return None
        height, width = shape[:2]
        focal_px = self._lens.focal_px(width, height)
        camera = np.array([[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]])
        half = np.array(card.size_mm) / 2
        hand = (-1 if mirrored else 1, 1)

        def in_space(points_mm: np.ndarray) -> np.ndarray:
            return np.pad(points_mm * hand, ((0, 0), (0, 1)))

        points = in_space(np.concatenate([layout[id_] for id_ in markers]) - half)
        pixels = np.concatenate(list(markers.values()))
        solved, turn, place = cv2.solvePnP(points, pixels, camera, np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
        turn, place = cv2.solvePnPRefineLM(points, pixels, camera, np.zeros(4), turn, place)

        def project(space: np.ndarray) -> np.ndarray:
            return cv2.projectPoints(space, turn, place, camera, np.zeros(4))[0].reshape(-1, 2)

        if not solved or not np.abs(project(points) - pixels).max() < 1 + MAX_MISFIT * np.ptp(pixels, axis=0).max():
            return None
        axes, distance_mm = cv2.Rodrigues(turn)[0], float(np.linalg.norm(place))
        box = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        return Sighting(
            shown=card.shown,
            distance_m=distance_mm / 1000,
            tilt_deg=math.degrees(math.acos(min(1, abs(float(axes[:, 2] @ place.ravel())) / distance_mm))),
            roll_deg=math.degrees(math.atan2(axes[1, 0] - axes[0, 1], axes[0, 0] + axes[1, 1])),
            width_px=focal_px * card.patch.size_mm / float(place.ravel()[2]),
            patch_px=project(in_space(box * card.patch_box_mm[2:] / 2)),
            card_px=project(in_space(box * half)),
            markers=markers,
            mirrored=mirrored,
        )


def picture_quality(bgr: Bgr, sighting: Sighting) -> PictureQuality:
    """Read from one marker, whose white cells are bare paper."""
    corners = next(iter(sighting.markers.values()))
    margin = np.ptp(corners, axis=0).max() / 6
    corner = np.maximum(corners.min(0) - margin, 0).astype(int)
    right, bottom = (corners.max(0) + margin).astype(int) + 1
    part = bgr[corner[1] : bottom, corner[0] : right]
    grey = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
    inside = cv2.fillConvexPoly(np.zeros_like(grey), (corners - corner).astype(np.int32), (1,)) > 0
    paper = part[inside & (grey >= np.quantile(grey[inside], 0.92))]
    light = (paper.mean(0) / 255) ** 2.2 + 1e-6
    clipped, cast = (paper.max(1) >= 253).mean(), np.abs(light / light.mean() - 1).max()
    return PictureQuality(edge_blur_px(grey, corners - corner), float(clipped), float(cast))
