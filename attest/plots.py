"""Draws a study's plots. Their text may be a stranger's, and stays text."""

import io
import re
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from attest.bundle.findings import Plot, Series
from attest.console import plain
from attest.records import sha256
from bootstrap.errors import BadInput

MAX_SERIES = 100
MAX_POINTS = 100_000
MAX_BARS = 2_000
MAX_MAGNITUDE = 1e100
MAX_TICKS = 12
MAX_CATEGORY_TICKS = 40
MAX_MARKERS = 60
MAX_LEGEND_ENTRIES = 14

WIDTH, HEIGHT = 7.5, 4.0
# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>PX"
# No date or version goes into a file, so equal plots give equal bytes.
METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "png": dict.fromkeys(["Software"]),
    "pdf": dict.fromkeys(["Creator", "Producer", "CreationDate"]),
}
STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "savefig.dpi": 150,
}


def plot_svg(plot: Plot) -> str:
    """An `<svg>` element that can stand inside an HTML page."""
    document = _render([plot], "svg").decode()
    return document[document.index("<svg") :]


def plot_format(path: Path) -> str:
    """The format that `path` asks for. Call it before long work, to refuse a wrong name early."""
    if (suffix := path.suffix.lower().removeprefix(".")) not in METADATA:
        raise BadInput(f"cannot draw to {path}", advice="End the file's name with .svg, .png or .pdf.")
    if not path.parent.is_dir():
        raise BadInput(f"the folder {path.parent} does not exist", advice="Make it, or choose another path.")
    return suffix


def save_plots(plots: Sequence[Plot], path: Path) -> None:
    """Draw the plots one above another, in the format of the file's suffix."""
    if not plots:
        raise BadInput("there is nothing to draw", advice="Leave out --plot.")
    path.write_bytes(_render(plots, plot_format(path)))


def _render(plots: Sequence[Plot], suffix: str) -> bytes:
    # The salt makes an SVG's ids repeatable, and distinct from those of other plots on one page.
    salt = sha256("".join(ascii(plot) for plot in plots).encode())
    output = io.BytesIO()
    with matplotlib.style.context(["default", STYLE, {"svg.hashsalt": salt}]), warnings.catch_warnings():
        # These are about looks, such as a missing glyph or a crowded layout.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(figsize=(WIDTH, HEIGHT * len(plots)), layout="constrained")
        for position, plot in enumerate(plots, 1):
            _check_size(plot)
            _draw(plot, figure.add_subplot(len(plots), 1, position))
        figure.savefig(output, format=suffix, metadata=METADATA[suffix])
    return output.getvalue()


def _check_size(plot: Plot) -> None:
    most = MAX_BARS if plot.kind == "bars" else MAX_POINTS
    numbers = [x for series in plot.series for x in (*series.x, *series.y, *series.lower, *series.upper)]
    if (
        len(plot.series) > MAX_SERIES
        or sum(len(series.y) for series in plot.series) > most
        or any(abs(x) > MAX_MAGNITUDE for x in [*numbers, plot.reference or 0] if not isinstance(x, str))
    ):
        raise BadInput(
            f"the plot {_label(plot.title, 80)!r} is too large to draw",
            expected=f"at most {MAX_SERIES} series and {most:,} points, within ±{MAX_MAGNITUDE:g}",
            advice="Thin or rescale its data.",
        )


def _draw(plot: Plot, axes: Axes) -> None:
    positions = _lay_out_x(plot, axes)
    handles = [_draw_series(plot, index, positions[index], axes) for index in range(len(plot.series))]
    if plot.reference is not None:
        axes.axhline(plot.reference, color="0.35", linestyle="--", linewidth=1, zorder=1.5)
    axes.grid(axis="y", color="0.9")
    axes.set_title(_label(plot.title, 70, lines=2))
    axes.set_xlabel(_label(plot.x_label, 80))
    axes.set_ylabel(_label(plot.y_label, 45, lines=2))
    if len(plot.series) > 1:
        labels = [_label(series.label, 28) for series in plot.series[:MAX_LEGEND_ENTRIES]]
        axes.legend(handles[: len(labels)], labels, loc="upper left", bbox_to_anchor=(1, 1))


def _lay_out_x(plot: Plot, axes: Axes) -> list[list[float]]:
    """Set the x axis's scale and ticks, and return where each series's points stand on it."""
    distinct = list(dict.fromkeys(x for series in plot.series for x in series.x))
    numbers = [x for x in distinct if not isinstance(x, str)]
    if plot.kind == "bars" or len(numbers) < len(distinct):
        places = {x: float(place) for place, x in enumerate(distinct)}
        shown = distinct[:: 1 + len(distinct) // MAX_CATEGORY_TICKS]
        labels = [_label(x if isinstance(x, str) else f"{x:g}", 28) for x in shown]
        axes.set_xticks([places[x] for x in shown], labels)
        if max(map(len, labels), default=0) * len(labels) > 65:
            axes.set_xticks([places[x] for x in shown], labels, rotation=30, ha="right")
        axes.set_xlim(-0.6, len(distinct) - 0.4)
        return [[places[x] for x in series.x] for series in plot.series]
    if plot.log_x and min(numbers, default=0) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        # The usual labels of a log axis are mathtext.
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    if len(numbers) <= MAX_TICKS and _are_well_spread(numbers, axes):
        axes.set_xticks(numbers)
    return [[float(x) for x in series.x] for series in plot.series]


def _are_well_spread(numbers: Sequence[float], axes: Axes) -> bool:
    gaps = np.diff(axes.xaxis.get_transform().transform(np.sort(numbers)))
    return bool((gaps * MAX_TICKS >= gaps.sum()).all())


def _draw_series(plot: Plot, index: int, positions: Sequence[float], axes: Axes) -> Artist | Container:
    series, x = plot.series[index], np.array(positions)
    colour = COLOURS[index % len(COLOURS)]
    if plot.kind == "bars":
        width = 0.8 / len(plot.series)
        x += width * (index + 0.5) - 0.4
        _draw_intervals(series, x, "0.15", axes)
        return axes.bar(x, series.y, width, color=colour)
    _draw_intervals(series, x, colour, axes)
    marked = plot.kind == "points" or len(x) <= MAX_MARKERS
    return axes.plot(
        x,
        series.y,
        color=colour,
        linestyle="-" if plot.kind == "lines" else "",
        marker=MARKERS[index % len(MARKERS)] if marked else "",
        markersize=5 if plot.kind == "lines" else 7,
    )[0]


def _draw_intervals(series: Series, x: np.ndarray, colour: str, axes: Axes) -> None:
    # Not `errorbar`, which refuses a point that lies outside its own interval.
    if series.lower:
        axes.vlines(x, series.lower, series.upper, color=colour, linewidth=1.3)


def _label(text: str, width: int, lines: int = 1) -> str:
    """Text that XML can hold, cut to fit."""
    text = re.sub("[\ufffe\uffff]", "\ufffd", plain(text[: 2 * width * lines]))
    if lines > 1:
        return textwrap.fill(text, width, max_lines=lines, placeholder="…")
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"
