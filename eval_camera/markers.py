"""Finding printed ArUco markers in a picture."""

import functools

import numpy as np
from numpy.typing import NDArray

from patchgen.photos.opencv import cv2

Found = dict[int, NDArray[np.float64]]
"""From a marker's id to its four corners in pixels, clockwise from its own top left."""
SEARCH_PX = 1280
"""A larger picture is searched at this size. Corners are then refined at full size."""


def find_markers(grey: np.ndarray, *, thorough: bool = True) -> Found:
    """`thorough` tries several sizes of threshold window, at three times the cost."""
    scale = max(1.0, max(grey.shape) / SEARCH_PX)
    small = cv2.resize(grey, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA) if scale > 1 else grey
    corners, ids, _ = _detector(thorough).detectMarkers(small)
    if ids is None:
        return {}
    return {
        int(id_): _refined(grey, (quad[0] + 0.5) * scale - 0.5) for id_, quad in zip(ids.ravel(), corners, strict=True)
    }


def find_mirrored(grey: np.ndarray, *, thorough: bool = True) -> Found:
    """The markers that read only in a mirror, with their corners in the picture as it is."""
    found = find_markers(cv2.flip(grey, 1), thorough=thorough)
    return {id_: corners * (-1, 1) + (grey.shape[1] - 1, 0) for id_, corners in found.items()}


def side_px(corners: np.ndarray) -> float:
    """A marker's shortest side."""
    return float(np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1).min())


def edge_blur_px(grey: np.ndarray, corners: np.ndarray) -> float:
    """The standard deviation of the blur across a marker's softest pair of edges, from how steep they are."""
    centre, reach = corners.mean(0), side_px(corners) / 7
    steps = np.arange(-np.ceil(reach), np.ceil(reach) + 1)
    blurs = []
    for start, end in zip(corners, np.roll(corners, 1, 0), strict=True):
        outward = (start + end) / 2 - centre
        along = start + np.linspace(0.2, 0.8, 12)[:, None, None] * (end - start)
        points = (along + steps[:, None] * outward / np.linalg.norm(outward)).astype(np.float32)
        profile = cv2.remap(grey, points[..., 0], points[..., 1], cv2.INTER_LINEAR).mean(0)
        blurs.append(np.ptp(profile) / max(1e-3, np.diff(profile).max()) / np.sqrt(2 * np.pi))
    return float(max(min(blurs[0::2]), min(blurs[1::2])))


def _refined(grey: np.ndarray, corners: np.ndarray) -> NDArray[np.float64]:
    reach = int(np.clip(side_px(corners) / 9, 2, 12))
    until = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 0.02)
    inside = corners.clip(0, np.array(grey.shape[::-1]) - 1).astype(np.float32)
    return np.asarray(cv2.cornerSubPix(grey, inside, (reach, reach), (-1, -1), until), np.float64).reshape(4, 2)


@functools.cache
def _detector(thorough: bool) -> cv2.aruco.ArucoDetector:
    parameters = cv2.aruco.DetectorParameters()
    # A card's cut edge runs close round its markers, and must not be taken for the same square.
    parameters.minMarkerDistanceRate = 0.04
    parameters.perspectiveRemovePixelPerCell = 6
    parameters.perspectiveRemoveIgnoredMarginPerCell = 0.25
    if thorough:
        parameters.adaptiveThreshWinSizeMin, parameters.adaptiveThreshWinSizeMax = 7, 47
        parameters.adaptiveThreshWinSizeStep = 20
    else:
        parameters.adaptiveThreshWinSizeMin = parameters.adaptiveThreshWinSizeMax = 15
    return cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), parameters)
