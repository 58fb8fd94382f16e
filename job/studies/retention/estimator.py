"""The retention of one table, in two passes over its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from bootstrap.errors import BadInput
from job.memory import reuse_freed_memory
from job.studies.retention.arrays import rows_of
from job.studies.retention.axes import SINGULAR_SCORES, whitening
from job.studies.retention.cells import Cells
from job.studies.retention.diagnostics import InfluenceWatch, directions
from job.studies.retention.inference import infer, wald_limits
from job.studies.retention.moments import Floats, Moments
from job.studies.retention.plugin import PlugIn
from job.studies.retention.result import Estimate, Interval, RankTest
from job.studies.retention.rows import MIN_SCORE, MIN_WEIGHT, Rows
from job.studies.retention.status import Status

# Below this least eigenvalue of V, with unit columns, the moments are summed again on whitened rows.
ILL_CONDITIONED = 1e-4


def estimate(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    nuisance: Iterable[int | str] = (),
    level: float = 0.95,
    interval: Interval = "robust",
) -> Estimate:
    """The share of Fisher information that the cells keep, (det B / det V)^(1/d), with an interval.

    `scores` is (n, d) or (n,): an array, a data frame or a tensor. `labels` gives each row's cell, as text
    or integers. `weights` are importance weights. `nuisance` lists, by position or name, the columns to
    profile out. Bad input raises `BadInput`, a `ValueError`; a degenerate sample gets a `status`.
    """
    if labels is None:
        raise BadInput("there are no labels", advice="Give each row's cell.")
    rows = rows_of(scores, labels, weights)
    influence = np.zeros(len(labels))  # type: ignore[arg-type]
    return estimate_rows(rows, nuisance=nuisance, level=level, interval=interval, influence=influence)


def estimate_rows(
    rows: Rows,
    *,
    nuisance: Iterable[int | str] = (),
    level: float = 0.95,
    interval: Interval = "robust",
    influence: Floats | None = None,
) -> Estimate:
    """As `estimate`, for rows that need not fit in memory. `influence`, if given, is filled with ψ."""
    check_interval(level, interval)
    profiled = _positions(nuisance, rows.scores)
    of_interest = [column for column in range(len(rows.scores)) if column not in profiled]
    reuse_freed_memory(mebibytes=12)
    cells = Cells(rows)
    raw = moments = cells.moments()
    _check_scales(raw, rows)
    if SINGULAR_SCORES <= whitening(raw.second)[1][0] < ILL_CONDITIONED:
        cells.transform = _triangular_whitening(raw, profiled + of_interest)
        moments = cells.moments()
    plug_in = PlugIn(moments, profiled)
    watch = InfluenceWatch(plug_in, influence)
    found = infer(plug_in, cells.blocks(), level, watch.see)

    status = list(Status)[found.status[0]]
    defined = status is not Status.SINGULAR_SCORES
    result = Estimate(
        estimate=float(plug_in.estimate[0]),
        lower=float(found.lower[0]),
        upper=float(found.upper[0]),
        standard_error=float(found.standard_error[0]) if found.has_error[0] else None,
        status=status,
        n=moments.rows,
        weightless_rows=cells.weightless_rows,
        level=float(level),
        interval=interval,
        scores=tuple(rows.scores[column] for column in of_interest),
        nuisance=tuple(rows.scores[column] for column in profiled),
        directions=directions(plug_in, cells.transform, raw, of_interest) if defined else (),
        rank_test=RankTest(
            float(found.rank.statistic[0]),
            int(found.rank.degrees_of_freedom[0]),
            float(found.rank.p_value[0]),
        )
        if defined
        else None,
        cell_counts=cells.counts_by_label(),
        influential_rows=watch.rows(list(cells.numbering)) if found.has_error[0] else (),
        influence=influence if found.has_error[0] or status is Status.ZERO_VARIANCE else None,
    )
    if influence is not None:
        influence.flags.writeable = False
    if interval == "robust":
        return result
    if status is not Status.OK:
        return replace(result, lower=None, upper=None)
    lower, upper = np.clip(wald_limits(plug_in.estimate, found.standard_error, level), 0, 1)[:, 0].tolist()
    return replace(result, lower=lower, upper=upper)


def check_interval(level: float, interval: str) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise BadInput(f"the level {level!r} is not between 0 and 1", advice="Write 95% as 0.95.")
    if interval not in get_args(Interval):
        raise BadInput(f"there is no interval called {interval!r}", advice="Choose 'robust' or 'wald'.")


def _positions(nuisance: Iterable[int | str], names: Sequence[str]) -> list[int]:
    positions = set()
    for column in [nuisance] if isinstance(nuisance, str | Integral) else nuisance:
        if isinstance(column, str) and column in names:
            positions.add(names.index(column))
        elif (
            isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < len(names)
        ):
            positions.add(int(column))
        else:
            raise BadInput(
                f"the nuisance column {column!r} is not among the scores",
                expected=f"a position from 0 to {len(names) - 1}, or one of {', '.join(names)}",
            )
    if len(positions) == len(names):
        raise BadInput("every score is a nuisance", advice="Leave at least one parameter of interest.")
    return sorted(positions)


def _check_scales(moments: Moments, rows: Rows) -> None:
    mass = moments.mass.sum()
    sizes = np.abs(moments.means).max(axis=(1, 2))
    squares = moments.second[0].diagonal() / mass
    tiny = [
        name
        for name, size, square in zip(rows.scores, sizes, squares, strict=True)
        if size and square < MIN_SCORE**2
    ]
    for name in [rows.weight] if mass < MIN_WEIGHT else tiny:
        raise BadInput(
            f"the values of {name!r} are too small to compute with",
            advice="Rescale the column: the result will not change.",
        )


def _triangular_whitening(moments: Moments, order: list[int]) -> Floats:
    """It mixes each column only with those before it, so nuisance columns that come first keep their span."""
    square = np.ix_(order, order)
    transform = np.zeros_like(moments.second)
    transform[0][square] = np.tril(np.linalg.inv(np.linalg.cholesky(moments.second[0][square])))
    return transform
