"""The odds as a forest plot: a row for each decision and gate, so that long names can be read."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from attest.console import plain
from attest.plots import COLOURS, METADATA, STYLE, plot_format
from job.power.odds import DecisionOdds, GateOdds, Odds

MAX_ROWS = 30
WIDTH, ROW_HEIGHT, PANEL_HEIGHT = 9.0, 0.36, 0.7

Rows = Sequence[DecisionOdds | GateOdds]


def save_plot(odds: Odds, path: Path) -> None:
    panels: dict[str, Rows] = {odds.title: odds.decisions[:MAX_ROWS]}
    for kind, gates in [("Preconditions", odds.preconditions), ("Gates", odds.gates)]:
        if len(gates) > MAX_ROWS:
            hardest = sorted(gates, key=lambda gate: gate.share)[:MAX_ROWS]
            panels[f"{kind} passed: the {MAX_ROWS} hardest of {len(gates)}"] = hardest
        elif gates:
            panels[f"{kind} passed"] = gates
    heights = [len(rows) for rows in panels.values()]
    suffix = plot_format(path)
    with matplotlib.style.context(["default", STYLE, {"svg.hashsalt": "power"}]), warnings.catch_warnings():
        # These are about looks, such as a missing glyph.
        warnings.simplefilter("ignore", UserWarning)
        size = (WIDTH, ROW_HEIGHT * sum(heights) + PANEL_HEIGHT * len(panels) + 0.3)
        figure = Figure(figsize=size, layout="constrained")
        column = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for axes, (title, rows) in zip(column, panels.items(), strict=True):
            _draw(axes, title, rows)
        column[-1].set_xlabel(
            f"share of the boards that reached it, with its exact {odds.level:.0%} interval"
        )
        figure.savefig(path, format=suffix, metadata=METADATA[suffix])


def _draw(axes: Axes, title: str, rows: Rows) -> None:
    places = range(len(rows))
    axes.hlines(places, [row.lower for row in rows], [row.upper for row in rows], color=COLOURS[0])
    axes.plot([row.share for row in rows], places, "o", color=COLOURS[0])
    axes.set_yticks(
        places, [textwrap.fill(plain(row.name), 45, max_lines=2, placeholder="…") for row in rows]
    )
    counts = axes.secondary_yaxis("right")
    counts.set_yticks(places, [f"{row.count:,}/{row.of:,}" for row in rows])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5))
    axes.set_title(title, fontsize="medium", fontweight="bold")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.92")
    for side in (axes, counts):
        side.tick_params(axis="y", length=0, labelsize="small")
