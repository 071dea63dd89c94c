"""Reading a picture of the calibration chart, and refusing one that would give a wrong profile."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander2d

from eval_camera.frames import Bgr
from eval_camera.markers import Found, edge_blur_px, find_markers, find_mirrored, side_px
from patchgen.errors import InputError
from patchgen.photos.opencv import cv2
from printables import chart

GAMMA = 2.2
CELL_PX = 12
LEAST_CELL_PX = 10
MAX_BLUR_MM = 0.9
MAX_MISFIT_MM = 2.5
MAX_CLIPPED = 0.1
LEAST_WHITE = 70
MAX_LIGHT_ERROR = 0.12
MAX_GLARE = 0.06
LEAST_FOV_TILT_DEG = 15


@dataclass(frozen=True)
class ChartReading:
    asked: np.ndarray
    seen: np.ndarray
    """Both (swatches, 3), sRGB from 0 to 1. The light is evened out, and bare paper is white."""
    blur_mm: float
    fov_deg: float | None


def read_chart(bgr: Bgr) -> ChartReading:
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    found = _chart_markers(grey)
    points_mm = np.concatenate([marker.corners_mm for marker in chart.MARKERS])
    pixels = np.concatenate([found[marker.id] for marker in chart.MARKERS])
    to_picture = cv2.findHomography(points_mm, pixels)[0]
    px_per_mm = min(map(side_px, found.values())) / chart.MARKER_MM
    if px_per_mm * chart.CELL_MM < LEAST_CELL_PX:
        raise InputError("The chart is too small in the picture. Move closer, and face it more squarely.")
    blur_mm = max(edge_blur_px(grey, corners) / side_px(corners) for corners in found.values()) * chart.MARKER_MM
    if blur_mm > MAX_BLUR_MM:
        raise InputError(
            "The picture is blurred, so the swatches run into each other. Focus, and hold the camera still."
        )
    if np.abs(cv2.perspectiveTransform(pixels[None], np.linalg.inv(to_picture))[0] - points_mm).max() > MAX_MISFIT_MM:
        raise InputError(
            "The markers are not where this chart has them. Lay it flat; or if it has another layout, print this "
            "version's with `patchgen calibrate`."
        )
    asked, seen = chart.swatches().reshape(-1, 3) / 255, _swatches(bgr, to_picture, px_per_mm)
    return ChartReading(asked, _evened(asked, seen), blur_mm, _field_of_view(points_mm, pixels, grey.shape))


def _chart_markers(grey: np.ndarray) -> Found:
    ids = {marker.id for marker in chart.MARKERS}
    found = find_markers(grey)
    if len(ids & found.keys()) < len(ids) and len(ids & (mirrored := find_mirrored(grey)).keys()) > len(
        ids & found.keys()
    ):
        found = mirrored  # A mirror changes no colour.
    ours = {id_: corners for id_, corners in found.items() if id_ in ids}
    if len(ours) == len(ids):
        return ours
    if not ours and len(found) >= 2:
        raise InputError(
            "The markers in this picture are not those of this chart: it has another layout. "
            "Print this version's chart with `patchgen calibrate`."
        )
    raise InputError(
        f"Only {len(ours)} of the chart's 4 markers were found. Keep all four in view, uncovered and free of glare, "
        "and check that the picture is not blurred."
    )


def _swatches(bgr: Bgr, to_picture: np.ndarray, px_per_mm: float) -> np.ndarray:
    """The median of the middle half of each swatch, as RGB from 0 to 255."""
    within = 0.25 + 0.5 * (np.arange(CELL_PX) + 0.5) / CELL_PX
    xs, ys = ((np.arange(count)[:, None] + within).ravel() * chart.CELL_MM for count in (chart.COLUMNS, chart.ROWS))
    points_mm = np.stack(np.meshgrid(xs, ys + chart.GRID_TOP_MM), -1)
    points = cv2.perspectiveTransform(points_mm, to_picture).astype(np.float32)
    smooth = cv2.blur(bgr, (int(px_per_mm) | 1,) * 2)  # A close photo resolves the printer's dots.
    samples = cv2.remap(smooth, points[..., 0], points[..., 1], cv2.INTER_LINEAR)[..., ::-1]
    return np.median(samples.reshape(chart.ROWS, CELL_PX, chart.COLUMNS, CELL_PX, 3), (1, 3)).reshape(-1, 3)


def _evened(asked: np.ndarray, seen: np.ndarray) -> np.ndarray:
    white, black = asked.min(1) == 1, asked.max(1) == 0
    if (seen[white].max(1) >= 253).mean() > MAX_CLIPPED:
        raise InputError(
            "The paper's white is clipped, by overexposure or glare. Lower the exposure or soften the light."
        )
    if np.median(seen[white]) < LEAST_WHITE:
        raise InputError("The picture is too dark to tell dark swatches apart. Add light or raise the exposure.")
    light = (seen.clip(1) / 255) ** GAMMA
    ys, xs = np.indices((chart.ROWS, chart.COLUMNS)).reshape(2, -1)
    basis = legvander2d(2 * xs / xs.max() - 1, 2 * ys / ys.max() - 1, (3, 3))
    reflectance = light / np.exp(basis @ np.linalg.lstsq(basis[white], np.log(light[white]))[0])
    darks = reflectance[black].mean(1)
    if np.corrcoef(asked.mean(1), seen.mean(1))[0, 1] < 0.5:
        raise InputError("The swatches are not this chart's. Print this version's with `patchgen calibrate`.")
    if darks.max() - darks.min() > MAX_GLARE:
        raise InputError(
            "Glare is washing out part of the chart. Use matte paper, and move or turn off the lamp or flash."
        )
    if np.abs(reflectance[white].mean(1) - 1).max() > MAX_LIGHT_ERROR:
        raise InputError("A hard shadow or a spot of glare lies on the chart. Move it into soft, even light.")
    return np.asarray(reflectance.clip(0, 1) ** (1 / GAMMA))


def _field_of_view(points_mm: np.ndarray, pixels: np.ndarray, shape: tuple[int, ...]) -> float | None:
    """Across the picture's longer side. A chart seen square on looks the same through any lens."""
    fixed = cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST
    fixed |= cv2.CALIB_FIX_K1 | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3 | cv2.CALIB_USE_INTRINSIC_GUESS
    guess = np.array([[max(shape), 0, (shape[1] - 1) / 2], [0, max(shape), (shape[0] - 1) / 2], [0, 0, 1]])
    space = np.pad(points_mm, ((0, 0), (0, 1))).astype(np.float32)
    _, camera, _, turns, _ = cv2.calibrateCamera(
        [space], [pixels.astype(np.float32)], (shape[1], shape[0]), guess, np.zeros(5), flags=fixed
    )
    fov_deg = math.degrees(2 * math.atan(max(shape) / 2 / camera[0, 0]))
    oblique = abs(cv2.Rodrigues(turns[0])[0][2, 2]) < math.cos(math.radians(LEAST_FOV_TILT_DEG))
    return round(fov_deg, 1) if oblique and 15 < fov_deg < 140 else None
