"""The job behind `patchgen calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING

from patchgen.errors import InputError
from patchgen.files import PICTURE_SUFFIXES, StrPath, write_atomically
from patchgen.listener import SILENT, Listener
from printables import write_chart

if TYPE_CHECKING:
    from eval_camera.chart import ChartReading

MAX_ERROR = 5.0
MAX_SWATCH_ERROR = 20.0
"""A printer's colours change smoothly, so a mean or a single CIEDE2000 beyond these is a fault in the picture."""
VIDEO_FRAMES = 16


def calibrate(
    picture: StrPath | None = None,
    *,
    out: StrPath | None = None,
    paper: str = "a4",
    overwrite: bool = False,
    listener: Listener = SILENT,
) -> Path:
    """Write the chart to print or, given a photo or video of that print, fit a profile. Returns the file written."""
    suffix = ".pdf" if picture is None else ".json"
    path = Path(out or ("chart.pdf" if picture is None else "printer.json"))
    if path.suffix.lower() != suffix:
        raise InputError(f"The {'chart' if picture is None else 'profile'} is a {suffix} file. End --out in {suffix}.")
    comparison = path.with_name(f"{path.stem}-fit.png")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another --out, or give --overwrite.")
    if picture is None:
        write_chart(path, paper=paper)
        listener.say(f"Wrote {path}. Print it, photograph it, then run: patchgen calibrate PHOTO --out printer.json")
        return path

    from patchgen.reporting.calibration import before_and_after
    from patchgen.world.fit import fit_profile

    reading = _read(Path(picture))
    fit = fit_profile(reading.asked, reading.seen, fov_deg=reading.fov_deg)
    if fit.errors.mean() > MAX_ERROR or fit.errors.max() > MAX_SWATCH_ERROR:
        raise InputError(
            f"The swatches do not fit one printer (mean error {fit.errors.mean():.1f}, worst {fit.errors.max():.0f}). "
            "Uncover the chart and move it out of glare; or if it has another layout, print this version's."
        )
    write_atomically(path, fit.profile.model_dump_json())
    write_atomically(comparison, before_and_after(fit))
    fov = f"about {reading.fov_deg:.0f} degrees" if reading.fov_deg else "unknown, since the chart was seen square on"
    listener.say(
        f"Mean error on swatches left out of the fit: {fit.errors.mean():.1f} CIEDE2000 "
        f"({fit.errors_before.mean():.1f} uncalibrated).\nThe camera's field of view: {fov}.\n"
        f"Wrote {path} and {comparison}. Train with: --printer {path}"
    )
    return path


def _read(picture: Path) -> ChartReading:
    """From a video, the sharpest of its usable frames. Writing the chart needs no OpenCV, so it loads only here."""
    from eval_camera.chart import read_chart
    from eval_camera.files import read_bgr
    from patchgen.photos.photos import Photos

    if picture.suffix.lower() in PICTURE_SUFFIXES:
        return read_chart(read_bgr(picture))
    readings, refusals = [], []
    for photo in Photos.open(picture).sample(VIDEO_FRAMES).items:
        try:
            readings.append(read_chart(photo.read(2000)[..., ::-1].copy()))
        except InputError as error:
            refusals.append(str(error))
    if not readings:
        raise InputError(f"No frame of {picture} will do. {max(refusals, key=refusals.count)}")
    return min(readings, key=lambda reading: reading.blur_mm)
