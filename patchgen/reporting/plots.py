"""The report's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from patchgen.attacks.outcome import CurvePoint
from patchgen.evaluation.breakdown import Band
from patchgen.evaluation.intervals import Rate

BLUE, ORANGE, GREY = "#2563a8", "#c2571a", "#7b8594"
COLOURS = {"camera": ORANGE, "fgsm": ORANGE, "control": GREY, "noise": GREY}
AXES = {
    "distance_m": "Distance (m)",
    "size": "Width, as a share of the frame's side",
    "tilt_deg": "Tilt (degrees)",
    "roll_deg": "Roll (degrees)",
    "light_stops": "Light on the sticker (stops)",
    "defocus_px": "Blur (sensor pixels)",
    "x": "Place, from left to right",
    "y": "Place, from top to bottom",
}


def training_curves(curve: Sequence[CurvePoint]) -> list[bytes]:
    seconds = [point.seconds for point in curve]
    loss, fooled = _axes("Training time (s)", "Loss"), _axes("Training time (s)", "Training views fooled", rate=True)
    for axes, values in ((loss, [point.loss for point in curve]), (fooled, [point.fooled for point in curve])):
        axes.plot(seconds, values, color=BLUE, marker="." if len(curve) < 20 else "")
    return [_svg(loss), _svg(fooled)]


def success_by_band(
    column: str, sources: Mapping[str, Sequence[Band]], trained: tuple[float, float] | None = None
) -> bytes:
    series = {name: [((band.start + band.end) / 2, band.rate) for band in bands] for name, bands in sources.items()}
    return rates(AXES[column], "Success", series, shaded=trained)


def rates(
    x_label: str,
    y_label: str,
    series: Mapping[str, Sequence[tuple[float, Rate]]],
    *,
    shaded: tuple[float, float] | None = None,
    diagonal: bool = False,
) -> bytes:
    """Lines through rates, each with its interval as a bar."""
    axes = _axes(x_label, y_label, rate=True)
    if shaded:
        axes.axvspan(*shaded, color="#e3e8ef")
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, points in series.items():
        known, colour = [(at, rate) for at, rate in points if rate.success is not None], COLOURS.get(name, BLUE)
        if known:
            axes.plot(*zip(*((at, rate.success) for at, rate in known), strict=True), "o-", color=colour, label=name)
        for at, rate in known:
            if rate.low is not None and rate.high is not None:
                axes.plot([at, at], [rate.low, rate.high], color=colour, alpha=0.35, linewidth=4)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.45, 0.97), columnspacing=1)
    return _svg(axes)


def _axes(x_label: str, y_label: str, *, rate: bool = False) -> Axes:
    axes = Figure(figsize=(3.8, 2.7)).add_axes((0.18, 0.18, 0.79, 0.71), xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    if rate:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _svg(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "patchgen"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
