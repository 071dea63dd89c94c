"""A camera or a stream. Capture never waits for a reader, and each reader always gets the newest frame."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from eval_camera.frames import Frame, SessionError, Source
from patchgen.photos.opencv import cv2
from patchgen.settings.camera import CameraSettings

WARM_UP_FRAMES = 5
"""A camera's first frames are dark or stale while its exposure settles."""
_MANUAL_EXPOSURE = 1


class Capture(Protocol):
    """The part of `cv2.VideoCapture` that is used. Wrap another kind of camera in this to use it as a source."""

    def isOpened(self) -> bool: ...
    def read(self) -> tuple[bool, Any]: ...
    def get(self, key: int, /) -> float: ...
    def set(self, key: int, value: float, /) -> bool: ...
    def release(self) -> None: ...


class LiveSource(Source):
    """Opening and reading both happen on a thread, since either can hang in a driver."""

    live = True

    def __init__(self, name: str, connect: Callable[[], Capture], settings: CameraSettings) -> None:
        super().__init__()
        self.name, self._timeout_s = name, settings.timeout_s
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._failure: str | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._capture, args=(connect, settings), daemon=True)
        self._thread.start()
        try:
            self._after(None)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[Frame]:
        frame = None
        while frame := self._after(frame):
            yield frame

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(1)

    def _after(self, last: Frame | None) -> Frame | None:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._newest is not last or self._failure or self._closed, self._timeout_s
            ):
                raise SessionError(
                    f"{self.name} gave no frame for {self._timeout_s:g} s. Check its connection, or raise --timeout-s."
                )
            if self._closed:
                return None
            if self._failure and self._newest is last:
                raise SessionError(self._failure)
            return self._newest

    def _capture(self, connect: Callable[[], Capture], settings: CameraSettings) -> None:
        failure = f"{self.name} cannot be opened. Check that it is connected and that no other program is using it."
        capture = None
        try:
            capture = connect()
            if capture.isOpened():
                self._configure(capture, settings)
                if self._pump(capture):
                    failure = f"{self.name} stopped sending frames. It was unplugged, or its stream ended."
        except cv2.error:
            failure = f"{self.name} failed in its driver. Reconnect it and try again."
        finally:
            with self._changed:
                self._failure = failure
                self._changed.notify_all()
            if capture:
                capture.release()

    def _configure(self, capture: Capture, settings: CameraSettings) -> None:
        width, height = settings.frame or (None, None)
        wanted = {
            "width": (cv2.CAP_PROP_FRAME_WIDTH, width, None),
            "height": (cv2.CAP_PROP_FRAME_HEIGHT, height, None),
            "exposure": (cv2.CAP_PROP_EXPOSURE, settings.exposure, (cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE)),
            "white balance": (cv2.CAP_PROP_WB_TEMPERATURE, settings.white_balance_k, (cv2.CAP_PROP_AUTO_WB, 0)),
        }
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
        for name, (key, value, manual) in wanted.items():
            if value is not None:
                if manual:
                    capture.set(*manual)
                capture.set(key, value)
                self.requested[name] = value
        self.granted = {name: capture.get(key) for name, (key, _, _) in wanted.items()}
        if 0 < (rate := capture.get(cv2.CAP_PROP_FPS)) <= 240:
            self.frames_per_second = rate

    def _pump(self, capture: Capture) -> bool:
        """Whether any frame came."""
        index, start = -WARM_UP_FRAMES, 0.0
        while not self._closed:
            read, bgr = capture.read()
            now = time.monotonic()
            if not read:
                break
            if index == 0:
                start = now
                self.granted.update(width=bgr.shape[1], height=bgr.shape[0])
            if index >= 0:
                with self._changed:
                    self._newest = Frame(bgr, str(index), now - start, now)
                    self._changed.notify_all()
            index += 1
        return index > 0
