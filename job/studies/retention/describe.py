"""An estimate or a fit, in words and as a plot."""

import math
import textwrap

from attest.bundle.findings import Plot, Series, Table
from attest.console import say, say_table
from job.studies.retention.fitting import Fit
from job.studies.retention.result import Estimate
from job.studies.retention.status import Status

CELLS_SHOWN = 20
LOADINGS_SHOWN = 4
TEXT_WIDTH = 100


def describe(result: Estimate) -> None:
    profiled = f", with {', '.join(result.nuisance)} profiled out" if result.nuisance else ""
    weightless = f" ({result.weightless_rows:,} more have weight 0)" if result.weightless_rows else ""
    error = "none" if result.standard_error is None else _share(result.standard_error, result)
    undefined = result.status is Status.SINGULAR_SCORES
    say(f"Retention of {', '.join(result.scores)}{profiled}")
    _field("estimate", "undefined" if undefined else _share(result.estimate, result))
    _field(f"{100 * result.level:g}% interval", _interval(result))
    _field("standard error", error)
    _field("rows", f"{result.n:,} in {len(result.cell_counts):,} cells{weightless}")
    if result.rank_test:
        _field("rank test", f"p = {result.rank_test.p_value:.2g} that a direction is lost entirely")
    _field(
        "status", result.status if result.status is Status.OK else f"{result.status}. {result.status.meaning}"
    )
    for table in (_directions(result), _cells(result), _influential(result)):
        if table.rows:
            say()
            say_table(table)


def describe_fit(fit: Fit) -> None:
    seen = ", ".join(fit.rule.scores)
    say(
        f"On its {fit.training_rows:,} training rows it keeps {fit.training_retention:.6f} of {seen}, "
        "which is optimistic."
    )
    if fit.held_out is None:
        say("No rows were held out, so there is no interval.")
        return
    if fit.of_true_scores:
        say("Below is the retention of the true scores, on the held-out rows alone.\n")
    else:
        say("Below is the retention of the scores that the rule sees, on the held-out rows alone.")
        say("If those are only estimates, it is not the true retention: see --true-score.\n")
    describe(fit.held_out)


def spectrum_plot(result: Estimate) -> Plot:
    limits = result.lower is not None and result.upper is not None
    overall = Series(
        label=f"overall, {100 * result.level:g}% interval" if limits else "overall",
        x=["overall"],
        y=[result.estimate],
        lower=[] if result.lower is None else [result.lower],
        upper=[] if result.upper is None else [result.upper],
    )
    each = Series(
        label="one direction",
        x=[str(rank) for rank, _ in enumerate(result.directions, 1)],
        y=[direction.retention for direction in result.directions],
    )
    return Plot(
        title=f"Retention in {len(result.cell_counts):,} cells, from {result.n:,} rows ({result.status})",
        x_label="direction, worst first",
        y_label="share of Fisher information kept",
        series=[each, overall],
        kind="points",
        reference=1,
    )


def _field(name: str, text: str) -> None:
    start = f"  {name:<15} "
    say(textwrap.fill(text, TEXT_WIDTH, initial_indent=start, subsequent_indent=" " * len(start)))


def _share(value: float, result: Estimate) -> str:
    """To four places, or as many as show two digits of the standard error."""
    places = 1 - math.floor(math.log10(result.standard_error)) if result.standard_error else 0
    return f"{value:.{min(max(places, 4), 12)}f}"


def _interval(result: Estimate) -> str:
    if result.lower is None or result.upper is None:
        return "withheld: Wald's is not valid for this sample. Use the default interval."
    if (result.lower, result.upper) == (0, 1):
        return "0 to 1: this sample cannot narrow it"
    wald = " (Wald)" if result.interval == "wald" else ""
    return f"{_share(result.lower, result)} to {_share(result.upper, result)}{wald}"


def _directions(result: Estimate) -> Table:
    rows = []
    for direction in result.directions:
        terms = sorted(zip(direction.loadings, result.scores, strict=True), key=lambda term: -abs(term[0]))
        text = " ".join(f"{loading:+.2f} {name}" for loading, name in terms[:LOADINGS_SHOWN])
        rows.append([text + (" …" if terms[LOADINGS_SHOWN:] else ""), _share(direction.retention, result)])
    return Table(title="Directions, worst first", columns=["direction", "retention"], rows=rows)


def _cells(result: Estimate) -> Table:
    counts, title = list(result.cell_counts.items()), "Cells"
    if len(counts) > CELLS_SHOWN:
        counts, title = (
            sorted(counts, key=lambda cell: cell[1])[:CELLS_SHOWN],
            f"The {CELLS_SHOWN} smallest cells",
        )
    return Table(title=title, columns=["cell", "rows"], rows=[[str(label), rows] for label, rows in counts])


def _influential(result: Estimate) -> Table:
    return Table(
        title="Most influential rows",
        columns=["row", "cell", "estimate without it"],
        rows=[
            [
                row.row,
                str(row.label),
                "undefined" if row.estimate_without is None else _share(row.estimate_without, result),
            ]
            for row in result.influential_rows
        ],
    )
