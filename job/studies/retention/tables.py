"""The coverage study's tables and plots."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from attest.bundle.findings import Cell
from job.studies.retention.inference import normal_quantile
from job.studies.retention.laws import Kind
from job.studies.retention.tally import Tally, skew
from job.study import Plot, Series, Table

Columns = Mapping[str, Callable[[Tally], Cell]]

REGULAR: Columns = {
    "SD of estimate": lambda t: float(t.estimate.std()),
    "σ/√n": lambda t: t.true_error,
    "mean SE": lambda t: float(t.standard_error.mean()),
    "relative RMSE of SE": lambda t: float(np.sqrt(np.mean((t.standard_error / t.true_error - 1) ** 2))),
    "n·bias": lambda t: t.n * float(t.error.mean()),
    "plug-in skew": Tally.plug_in_skew,
    "oracle SD": lambda t: float(t.error.std()) / t.true_error,
    "oracle skew": lambda t: skew(t.error),
    "with an empty cell": lambda t: t.with_empty_cell,
}
SINGULAR: Columns = {
    "mean estimate": lambda t: float(t.estimate.mean()),
    "n^((d−r)/d)·mean": lambda t: float(t.n ** (1 - t.truth.rank / t.truth.scores) * t.estimate.mean()),
    "median Wald half-width / estimate": Tally.half_width_over_estimate,
}
ZERO_VARIANCE: Columns = {
    "n·bias": lambda t: t.n * float(t.error.mean()),
    "n·SD": lambda t: t.n * float(t.estimate.std()),
    "estimate ≥ truth": lambda t: float(np.mean(t.error >= 0)),
}
DETAILS: Mapping[Kind, tuple[str, Columns]] = {
    "regular": ("Regular laws", REGULAR),
    "singular": ("Singular endpoint: the true retention is 0", SINGULAR),
    "zero variance": ("Zero-variance endpoint: σ is 0", ZERO_VARIANCE),
}


def tables(tallies: Sequence[Tally]) -> list[Table]:
    details = [
        _details(title, chosen, columns)
        for kind, (title, columns) in DETAILS.items()
        if (chosen := [tally for tally in tallies if tally.kind == kind])
    ]
    return [_overview(tallies), *details, _populations(tallies)]


def plots(tallies: Sequence[Tally]) -> list[Plot]:
    """Coverage against n for each interval, with 95% Monte Carlo error bars."""
    first = tallies[0]
    return [
        Plot(
            title=f"Coverage of the {interval} {100 * first.level:g}% interval",
            x_label="rows in the sample, n",
            y_label="coverage",
            series=[_series(of_law, interval) for of_law in _by_law(tallies)],
            log_x=True,
            reference=first.level,
        )
        for interval in reversed(first.limits)
    ]


def _series(of_law: Sequence[Tally], interval: str) -> Series:
    coverage = np.array([tally.coverage(interval) for tally in of_law])
    margin = normal_quantile(0.95) * np.array([tally.coverage_error(interval) for tally in of_law])
    return Series(
        label=of_law[0].law,
        x=[float(tally.n) for tally in of_law],
        y=coverage.tolist(),
        lower=np.maximum(coverage - margin, 0).tolist(),
        upper=np.minimum(coverage + margin, 1).tolist(),
    )


def _by_law(tallies: Sequence[Tally]) -> list[list[Tally]]:
    laws = dict.fromkeys(tally.law for tally in tallies)
    return [[tally for tally in tallies if tally.law == law] for law in laws]


def _overview(tallies: Sequence[Tally]) -> Table:
    first, by_law = tallies[0], _by_law(tallies)
    return Table(
        title=f"Coverage at {100 * first.level:g}% in {first.replicates:,} samples, "
        + " → ".join(first.limits),
        columns=["law", *(f"n = {tally.n}" for tally in by_law[0])],
        rows=[
            [of_law[0].law, *(" → ".join(f"{t.coverage(name):.3f}" for name in t.limits) for t in of_law)]
            for of_law in by_law
        ],
    )


def _details(title: str, tallies: Sequence[Tally], figures: Columns) -> Table:
    rows = []
    for tally in tallies:
        row: dict[str, Cell] = {"law": tally.law, "n": tally.n}
        for interval in tally.limits:
            row[f"{interval} coverage"] = tally.coverage(interval)
            row[f"{interval} ±"] = tally.coverage_error(interval)
            if tally.kind == "regular":
                row[f"{interval} width"] = tally.relative_width(interval)
        rows.append(row | {name: figure(tally) for name, figure in figures.items()})
    return Table(title=title, columns=list(rows[0]), rows=[list(row.values()) for row in rows])


def _populations(tallies: Sequence[Tally]) -> Table:
    return Table(
        title="Population values",
        columns=["law", "d", "K", "rank", "retention", "σ", "E|S|⁴", "cell probabilities"],
        rows=[
            [
                law,
                truth.scores,
                len(truth.cell_probabilities),
                truth.rank,
                f"{truth.retention:.6f}",
                f"{truth.sigma:.6f}",
                truth.fourth_moment,
                ", ".join(f"{p:.3f}" for p in truth.cell_probabilities),
            ]
            for law, truth in {tally.law: tally.truth for tally in tallies}.items()
        ],
    )
