from pathlib import Path

from patchgen import jobs
from patchgen.cli.flags import Switch
from patchgen.cli.terminal import Terminal


def calibrate(
    picture: Path | None = None, /, *, out: Path | None = None, paper: str = "a4", overwrite: Switch = False
) -> None:
    """Write a colour chart to print or, given a picture of that print, fit a profile for train --printer.

    Args:
        picture: A photo or a video of the printed chart.
        out: The file to write. Default: chart.pdf for the chart, and printer.json for the profile.
        paper: The chart's paper: a4, letter or a3.
        overwrite: Replace that file.
    """
    with Terminal() as terminal:
        jobs.calibrate(picture, out=out, paper=paper, overwrite=overwrite, listener=terminal)
