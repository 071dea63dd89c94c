"""The report's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from patchgen.attacks.outcome import CurvePoint
from patchgen.evaluation.breakdown import Band

COLOURS = {"simulated": "#2563a8", "camera": "#c2571a"}


def training_curves(curve: Sequence[CurvePoint]) -> list[bytes]:
    seconds = [point.seconds for point in curve]
    loss, fooled = _axes("Training time (s)", "Loss"), _axes("Training time (s)", "Training views fooled", rate=True)
    for axes, values in ((loss, [point.loss for point in curve]), (fooled, [point.fooled for point in curve])):
        axes.plot(seconds, values, color=COLOURS["simulated"], marker="." if len(curve) < 20 else "")
    return [_svg(loss), _svg(fooled)]


def success_by_band(label: str, sources: Mapping[str, Sequence[Band]]) -> bytes:
    axes = _axes(label, "Success", rate=True)
    for source, bands in sources.items():
        points = [((b.start + b.end) / 2, b.rate) for b in bands if b.rate.success is not None]
        axes.plot(
            [at for at, _ in points], [r.success or 0 for _, r in points], "o-", color=COLOURS[source], label=source
        )
        for at, rate in points:
            if rate.low is not None and rate.high is not None:
                axes.plot([at, at], [rate.low, rate.high], color=COLOURS[source], alpha=0.35, linewidth=4)
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.97))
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
