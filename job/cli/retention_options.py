"""Options that several `job retention` commands take."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from attest.bundle.findings import Plot

Level = Annotated[float, typer.Option(help="The confidence level.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for programs to read.")]
PlotFile = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the result: .svg, .png or .pdf.")
]
Table = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet or npz table.")]
Scores = Annotated[
    list[str] | None,
    typer.Option("--score", metavar="COL", help="A score column. Repeatable. [default: all the others]"),
]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="A column of importance weights.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of a text table.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


class IntervalName(StrEnum):
    ROBUST = "robust"
    WALD = "wald"


Interval = Annotated[IntervalName, typer.Option(help="Wald's covers too seldom if scores have long tails.")]


def drawing(path: Path | None) -> "Callable[[Sequence[Plot]], None]":
    """What saves plots for `--plot`. A wrong name is refused now, before any long work."""
    if path is None:
        return lambda plots: None
    from attest.plots import plot_format, save_plots

    plot_format(path)
    return lambda plots: save_plots(plots, path)
