"""The window."""

import subprocess
import sys

from eval_camera.frames import Bgr
from patchgen.photos.opencv import cv2

TITLE = "patchgen camera"
_ESCAPE = 27


def can_show() -> bool:
    """Asked in another process, because OpenCV aborts the one in which it finds no display."""
    trial = [sys.executable, "-c", "import cv2; cv2.namedWindow('trial'); cv2.destroyAllWindows()"]
    try:
        return subprocess.run(trial, capture_output=True, timeout=20, check=False).returncode == 0
    except subprocess.TimeoutExpired:
        return False


class Window:
    def __init__(self) -> None:
        cv2.namedWindow(TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        self._was_visible = False

    def show(self, picture: Bgr) -> str | None:
        """Show a picture and return the key that was pressed. Escape and closing the window count as "q"."""
        cv2.imshow(TITLE, picture)
        code = cv2.waitKey(1)
        visible = cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE) >= 1
        closed, self._was_visible = self._was_visible and not visible, visible
        return "q" if closed or code == _ESCAPE else chr(code & 0xFF).lower() if code > 0 else None

    def close(self) -> None:
        cv2.destroyAllWindows()
