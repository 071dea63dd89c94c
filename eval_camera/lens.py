"""The camera's field of view, which every distance rests on."""

from dataclasses import dataclass

from patchgen.settings.situation import Situation
from patchgen.world.optics import focal_length_px
from patchgen.world.profile import Profile


@dataclass(frozen=True)
class Lens:
    fov_deg: float
    source: str
    """Where that figure came from."""
    across_shorter_side: bool | None
    """Which side it spans, so that it holds for a camera turned on end. None means the width, however long."""

    @classmethod
    def of(cls, given_fov_deg: float | None, situation: Situation) -> Lens:
        if given_fov_deg:
            return cls(given_fov_deg, "as given", None)
        if situation.printer and situation.printer.is_file() and (fov_deg := Profile.load(situation.printer).fov_deg):
            return cls(fov_deg, "estimated from the calibration chart", False)
        return cls(situation.fov_deg, "as assumed in training", situation.frame[0] < situation.frame[1])

    def focal_px(self, width: int, height: int) -> float:
        side = {None: width, True: min(width, height), False: max(width, height)}[self.across_shorter_side]
        return focal_length_px(side, self.fov_deg)
