"""`job retention estimate`."""

import json
from typing import Annotated

import typer

from attest.console import say
from job.cli.retention_options import (
    AsJson,
    Encoding,
    Interval,
    IntervalName,
    Level,
    PlotFile,
    Scores,
    Table,
    Weight,
    drawing,
)


def estimate(
    table: Table,
    label: Annotated[str, typer.Option(metavar="COL", help="The column that gives each row's cell.")],
    scores: Scores = None,
    weight: Weight = None,
    nuisance: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A score to profile out. Repeatable.")
    ] = None,
    interval: Interval = IntervalName.ROBUST,
    level: Level = 0.95,
    merge_similar: Annotated[
        bool | None,
        typer.Option("--merge-similar/--keep-similar", help="Whether labels such as a and A are one cell."),
    ] = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
    plot: PlotFile = None,
) -> None:
    """Estimate the share of Fisher information that a table's cells keep.

    Each row is an event, with its cell and its score for each parameter. If the cells came from estimated
    scores, name the true ones: retention is measured for the scores that you give.
    """
    from job.studies.retention.describe import describe, spectrum_plot
    from job.studies.retention.estimator import estimate_rows
    from job.studies.retention.files.columns import find
    from job.studies.retention.files.reading import choose_scores, open_table, rows_from

    draw = drawing(plot)
    source = open_table(table, [label, weight, *(scores or [])], encoding)
    profiled = list(dict.fromkeys(at for name in nuisance or [] for at in find(source, name)))
    chosen = choose_scores(source, scores or [], [label, weight], also=profiled)
    rows = rows_from(source, chosen, label=label, weight=weight, merge_similar=merge_similar)
    positions = [chosen.index(at) for at in profiled]
    result = estimate_rows(rows, nuisance=positions, level=level, interval=interval.value)
    if as_json:
        say(json.dumps(result.as_json(), indent=1))
    else:
        describe(result)
    draw([spectrum_plot(result)])
