"""Options that several `job retention` commands take."""

from pathlib import Path
from typing import Annotated

import typer

Level = Annotated[float, typer.Option(help="The confidence level.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for programs to read.")]
PlotFile = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the result: .svg, .png or .pdf.")
]
