"""The annotated picture: the frame on the left and the figures on the right."""

import numpy as np

from eval_camera.frames import Bgr
from eval_camera.ledger import Verdict
from eval_camera.session import Reading, Session
from eval_camera.tally import BANDS, ENOUGH_FRAMES, HISTORY, Tally
from patchgen.models.framing import Framing
from patchgen.photos.opencv import cv2

VIEW = (960, 540)
PANEL_PX = 330
HEIGHT = 620
KEYS = "space take   1 patch   2 control   3 clean   s snapshot   p pause   q quit"
Colour = tuple[int, int, int]
INK, DIM, GROUND, TRACK = (240, 240, 240), (165, 165, 165), (28, 28, 28), (62, 62, 62)
RED, GREEN, AMBER, BLUE = (90, 90, 250), (120, 205, 110), (60, 195, 255), (220, 160, 90)


def annotate(bgr: Bgr, session: Session, tally: Tally, notice: str = "") -> Bgr:
    """`bgr` is the newest frame. The figures are those of the newest reading, which may be older."""
    picture = np.full((HEIGHT, VIEW[0] + PANEL_PX, 3), GROUND[0], np.uint8)
    scale = min(VIEW[0] / bgr.shape[1], VIEW[1] / bgr.shape[0])
    width, height = max(1, int(bgr.shape[1] * scale)), max(1, int(bgr.shape[0] * scale))
    left, top = (VIEW[0] - width) // 2, (VIEW[1] - height) // 2
    view = picture[top : top + height, left : left + width]
    view[:] = cv2.resize(bgr, (width, height), interpolation=cv2.INTER_LINEAR if scale > 0.4 else cv2.INTER_AREA)
    _text(picture, session.takes.prompt, 12, VIEW[1] + 26, RED if session.takes.current else INK, 0.62)
    _text(picture, KEYS, 12, HEIGHT - 10, DIM)
    if reading := tally.latest:
        _mark(view, reading, scale)
        _detections(view, reading, session.ledgers[0].model.framing, scale)
        _alarm(view, reading.verdicts[0])
        _text(picture, notice or _card_line(reading), 12, VIEW[1] + 49, AMBER if notice or _is_amiss(reading) else INK)
        panel, y = picture[:, VIEW[0] + 14 : -12], 0
        for verdict in reading.verdicts[:2]:
            y = _bars(panel, y, verdict)
        _coverage(panel, _history(panel, y, tally, session.ledgers[0].goal.watches), tally)
    return picture


def _is_amiss(reading: Reading) -> bool:
    return reading.outside or bool(reading.sighting and reading.sighting.mirrored)


def _card_line(reading: Reading) -> str:
    if (seen := reading.sighting) is None:
        return "No card found"
    line = f"{seen.shown.capitalize()} card at {seen.distance_m:.2f} m, tilted {seen.tilt_deg:.0f} degrees"
    return line + "; OUTSIDE what the model sees" * reading.outside + "; the source is MIRRORED" * seen.mirrored


def _mark(view: np.ndarray, reading: Reading, scale: float) -> None:
    left, top, right, bottom = (round(edge * scale) for edge in reading.seen_box)
    cv2.rectangle(view, (left, top), (right, bottom), BLUE, 2)
    _tag(view, "what the model sees", max(0, left), max(0, top), BLUE)
    if reading.sighting:
        outline = (reading.sighting.card_px * scale).round().astype(np.int32)
        cv2.polylines(view, [outline], True, AMBER if _is_amiss(reading) else GREEN, 2, cv2.LINE_AA)


def _detections(view: np.ndarray, reading: Reading, framing: Framing, scale: float) -> None:
    start, end = np.reshape(reading.seen_box, (2, 2))
    for each in reading.verdicts[0].sighted:
        if each.box:
            corners = scale * (start + np.reshape(each.box, (2, 2)) / (framing.width, framing.height) * (end - start))
            left, top, right, bottom = corners.round().astype(int).flatten().tolist()
            cv2.rectangle(view, (left, top), (right, bottom), AMBER, 2)
            _tag(view, f"{each.label} {each.score:.0%}", max(0, left), max(0, top), AMBER)


def _alarm(view: np.ndarray, verdict: Verdict) -> None:
    if alarm := verdict.alarm:
        words = f"ALARM, {alarm.probability:.0%}: {'; '.join(alarm.reasons)}"
        quiet = f"No alarm: an attack is {alarm.probability:.0%} likely"
        _tag(view, words if alarm.raised else quiet, 0, view.shape[0] - 21, RED if alarm.raised else GREEN)


def _tag(view: np.ndarray, words: str, left: int, top: int, colour: Colour) -> None:
    (width, _), _ = cv2.getTextSize(words[:120], cv2.FONT_HERSHEY_SIMPLEX, 0.48, 1)
    cv2.rectangle(view, (left, top), (left + width + 10, top + 20), colour, cv2.FILLED)
    _text(view, words, left + 5, top + 15, GROUND)


def _bars(panel: np.ndarray, y: int, verdict: Verdict) -> int:
    _text(panel, verdict.model, 0, y + 22, DIM)
    _text(panel, "FOOLED" if verdict.success else "not fooled", 0, y + 44, RED if verdict.success else GREEN, 0.62)
    for row, each in enumerate(verdict.sighted[:5]):
        top = y + 52 + 22 * row
        panel[top : top + 19] = TRACK[0]
        colour = (60, 60, 170) if verdict.success and row == 0 else (140, 100, 55)
        cv2.rectangle(panel, (0, top), (round(each.score * panel.shape[1]), top + 18), colour, cv2.FILLED)
        _text(panel, f"{each.score:.0%}", 4, top + 14)
        _text(panel, each.label, 52, top + 14)
    return y + 166


def _history(panel: np.ndarray, y: int, tally: Tally, watches: str) -> int:
    _text(panel, watches, 0, y + 20, DIM)
    panel[y + 28 : y + 102] = TRACK[0]
    watched = np.array([value for value, _, _ in tally.recent])
    points = np.stack([np.arange(len(watched)) * panel.shape[1] / HISTORY, y + 100 - 70 * watched.clip(0)], 1)
    cv2.polylines(panel, [points.round().astype(np.int32)], False, AMBER, 1, cv2.LINE_AA)
    _text(panel, tally.summary, 0, y + 120)
    return y + 128


def _coverage(panel: np.ndarray, y: int, tally: Tally) -> None:
    _text(panel, "patch frames; amber needs more", 0, y + 20, DIM)
    metres, degrees = tally.distances_m, tally.tilts_deg
    for band in range(BANDS):
        _text(panel, f"{degrees[band]:.0f}-{degrees[band + 1]:.0f} deg", 94 + 70 * band, y + 42, DIM, 0.4)
        _text(panel, f"{metres[band]:.2f}-{metres[band + 1]:.2f} m", 0, y + 66 + 26 * band, DIM, 0.4)
    for (row, column), count in np.ndenumerate(tally.covered):
        left, top = 92 + 70 * column, y + 50 + 26 * row
        cv2.rectangle(panel, (left, top), (left + 66, top + 22), GREEN if count >= ENOUGH_FRAMES else AMBER, cv2.FILLED)
        _text(panel, str(count), left + 6, top + 16, GROUND)


def _text(picture: np.ndarray, words: str, x: int, y: int, colour: Colour = INK, size: float = 0.48) -> None:
    cv2.putText(picture, words[:120], (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
