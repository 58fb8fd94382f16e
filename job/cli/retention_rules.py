"""`job retention fit` and `job retention apply`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from attest.console import say
from bootstrap.errors import BadInput
from job.cli.retention_options import (
    AsJson,
    Encoding,
    Force,
    Interval,
    IntervalName,
    Level,
    PlotFile,
    Scores,
    Table,
    Weight,
    drawing,
)


def fit(
    table: Table,
    cells: Annotated[int, typer.Option(metavar="K", help="How many cells; more than there are scores.")],
    out: Annotated[Path, typer.Option(metavar="RULE", help="Where to save the rule, as JSON.")],
    scores: Scores = None,
    true_scores: Annotated[
        list[str] | None,
        typer.Option(
            "--true-score", metavar="COL", help="Measure this, if the rule sees only estimates. Repeatable."
        ),
    ] = None,
    weight: Weight = None,
    holdout: Annotated[float, typer.Option(help="The share of rows kept back to measure the rule.")] = 0.5,
    starts: Annotated[int, typer.Option(help="How many k-means starts to try.")] = 16,
    seed: Annotated[int, typer.Option(help="Fixes the split and the starts.")] = 0,
    interval: Interval = IntervalName.ROBUST,
    level: Level = 0.95,
    encoding: Encoding = "utf-8",
    force: Force = False,
    as_json: AsJson = False,
    plot: PlotFile = None,
) -> None:
    """Fit a D-optimal rule to some rows, and measure it on the others."""
    from attest.records import readable
    from job.studies.retention.describe import describe_fit, spectrum_plot
    from job.studies.retention.files.columns import find
    from job.studies.retention.files.reading import choose_scores, open_table, rows_from
    from job.studies.retention.files.writing import check_output, replacing
    from job.studies.retention.fitting import FitOptions, fit_rows

    options = FitOptions(cells, holdout, starts, seed, level, interval.value)
    scores, true_scores = scores or [], true_scores or []
    if not holdout and (plot or true_scores):
        raise BadInput("--plot and --true-score need held-out rows", advice="Leave out --holdout 0.")
    draw = drawing(plot)
    check_output(out, [table], force)
    source = open_table(table, [weight, *scores, *true_scores], encoding)
    seen = choose_scores(source, scores, [weight, *([] if scores else true_scores)])
    true = [at for name in true_scores for at in find(source, name)]
    result = fit_rows(rows_from(source, seen + true, weight=weight), len(seen), options, "fitting")
    with replacing(out) as file:
        file.write(readable(result.rule))
    if as_json:
        say(json.dumps(result.as_json(), indent=1))
    else:
        say(f"Saved a rule with {cells} cells to {out}")
        describe_fit(result)
    if result.held_out:
        draw([spectrum_plot(result.held_out)])


def apply(
    rule: Annotated[Path, typer.Argument(metavar="RULE", help="The JSON file that `fit` saved.")],
    table: Table,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new table: .csv, .tsv or .parquet.")],
    label: Annotated[str, typer.Option(metavar="COL", help="The name of the new column.")] = "cell",
    encoding: Encoding = "utf-8",
    force: Force = False,
) -> None:
    """Copy a table, adding the cell that a saved rule gives each row."""
    from job.studies.retention.files.reading import open_table
    from job.studies.retention.files.writing import check_output, write_labelled
    from job.studies.retention.rule import Rule

    frozen = Rule.load(rule)
    check_output(out, [table, rule], force)
    rows = write_labelled(open_table(table, frozen.scores, encoding), frozen, label, out)
    say(f"Wrote {rows:,} rows to {out}, with their cells in the column {label!r}")
