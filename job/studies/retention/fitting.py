"""Fits a rule on some rows, and measures it on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from attest.console import progress
from bootstrap.errors import BadInput
from job.memory import reuse_freed_memory
from job.studies.retention.arrays import rows_of
from job.studies.retention.axes import SINGULAR_SCORES, whitening
from job.studies.retention.estimator import check_interval, estimate_rows
from job.studies.retention.exchange import Sample, best_partition
from job.studies.retention.moments import Floats
from job.studies.retention.result import Estimate, Interval
from job.studies.retention.rows import Chunk, Labels, Rows, no_rows
from job.studies.retention.rule import Rule

MAX_TRAINING_ROWS = 100_000
MAX_RULE_CELLS = 1_000
SPLIT_STREAM, START_STREAM = 1, 2


@dataclass(frozen=True)
class FitOptions:
    cells: int
    holdout: float = 0.5
    starts: int = 16
    seed: int = 0
    level: float = 0.95
    interval: Interval = "robust"

    def __post_init__(self) -> None:
        check_interval(self.level, self.interval)
        if not 0 <= self.holdout < 1:
            raise BadInput(f"cannot hold out {self.holdout} of the rows", advice="Give a share such as 0.5.")
        if self.cells > MAX_RULE_CELLS or self.starts < 1 or self.seed < 0:
            raise BadInput(
                f"a fit needs at most {MAX_RULE_CELLS:,} cells, a start or more, and a seed of 0 or more"
            )


@dataclass(frozen=True)
class Fit:
    rule: Rule
    training_rows: int
    training_retention: float
    """Of the scores that the rule sees. It is optimistic, so it has no interval."""
    held_out: Estimate | None
    """On the rows that the fit never saw, if there are any"""
    of_true_scores: bool
    """Whether `held_out` measures separate true scores, and not those that the rule sees"""

    def as_json(self) -> dict[str, JsonValue]:
        return {
            "rule": self.rule.model_dump(mode="json"),
            "training_rows": self.training_rows,
            "training_retention": self.training_retention,
            "retention_of": "true_scores" if self.of_true_scores else "rule_scores",
            "held_out": self.held_out.as_json() if self.held_out else None,
        }


def fit(
    scores: ArrayLike,
    cells: int,
    *,
    true_scores: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    holdout: float = FitOptions.holdout,
    starts: int = FitOptions.starts,
    seed: int = FitOptions.seed,
    level: float = FitOptions.level,
    interval: Interval = FitOptions.interval,
) -> Fit:
    """Find a D-optimal rule with this many cells. If `scores` are only estimates, give `true_scores` too."""
    options = FitOptions(cells, holdout, starts, seed, level, interval)
    seen = rows_of(scores, weights=weights)
    if true_scores is None:
        return fit_rows(seen, len(seen.scores), options)
    true = rows_of(true_scores)
    sides = [[chunk.scores for chunk in side.checked()] for side in (seen, true)]
    if len({sum(part.shape[1] for part in side) for side in sides}) > 1:
        raise BadInput("the scores and the true scores differ in their number of rows")
    if not sides[0]:
        raise no_rows()
    both = np.vstack([np.hstack(side) for side in sides]).T
    rows = rows_of(both, weights=weights, names=[*seen.scores, *true.scores])
    return fit_rows(rows, len(seen.scores), options)


def fit_rows(rows: Rows, seen: int, options: FitOptions, label: str | None = None) -> Fit:
    """The rule sees the first `seen` score columns. Any others are the true scores."""
    if options.cells <= seen:
        raise BadInput(
            f"{options.cells} cells cannot keep information on {seen} parameters",
            advice=f"Ask for at least {seen + 1} cells.",
        )
    reuse_freed_memory(mebibytes=12)
    training, last_key, total = _training_rows(rows, seen, options)
    rule = _rule(training, rows.scores[:seen], options, label)
    labels = range(options.cells)
    measured = slice(seen, None) if len(rows.scores) > seen else slice(None)

    def labelled(chunk: Chunk, columns: slice) -> Chunk:
        cells = rule.assign(chunk.scores[:seen])
        return replace(chunk, scores=chunk.scores[columns], labels=Labels(cells, labels))

    def held_out() -> Iterator[Chunk]:
        return (labelled(chunk.select(keys > last_key), measured) for chunk, keys in _keyed(rows, options))

    return Fit(
        rule=rule,
        training_rows=len(training.numbers),
        training_retention=estimate_rows(
            Rows(rule.scores, lambda: iter([labelled(training, slice(None))]))
        ).estimate,
        held_out=estimate_rows(
            Rows(rows.scores[measured], held_out), level=options.level, interval=options.interval
        )
        if total > len(training.numbers)
        else None,
        of_true_scores=len(rows.scores) > seen,
    )


def _keyed(rows: Rows, options: FitOptions) -> Iterator[tuple[Chunk, Floats]]:
    """Each row's random key, the same in every pass. The rows with the least keys train the rule."""
    generator = np.random.default_rng([options.seed, SPLIT_STREAM])
    for chunk in map(Chunk.without_weightless, rows.checked()):
        yield chunk, generator.random(len(chunk.numbers))


def _training_rows(rows: Rows, seen: int, options: FitOptions) -> tuple[Chunk, float, int]:
    """The training rows in the order of their keys, the last such key, and the number of all rows."""
    # One column for each row: its key, number, weight and scores.
    kept: list[Floats] = []
    total, bar = 0, 1.0
    for chunk, keys in _keyed(rows, options):
        total += len(keys)
        weights = np.ones(len(keys)) if chunk.weights is None else chunk.weights
        kept.append(np.vstack([keys, chunk.numbers, weights, chunk.scores[:seen]])[:, keys < bar])
        if sum(part.shape[1] for part in kept) > 2 * MAX_TRAINING_ROWS:
            kept = [_least_keys(kept, MAX_TRAINING_ROWS)]
            bar = kept[0][0, -1]
    if not total:
        raise no_rows()
    count = min(round((1 - options.holdout) * total), MAX_TRAINING_ROWS)
    if count < options.cells:
        raise BadInput(
            f"{count} training rows are too few for {options.cells} cells",
            advice="Bring more rows, hold out fewer, or ask for fewer cells.",
        )
    table = _least_keys(kept, count)
    return Chunk(table[1].astype(np.intp), table[3:], table[2]), table[0, -1], total


def _least_keys(parts: Sequence[Floats], count: int) -> Floats:
    table = np.hstack(parts)
    return table[:, np.argsort(table[0])[:count]]


def _rule(training: Chunk, names: Sequence[str], options: FitOptions, label: str | None) -> Rule:
    assert training.weights is not None
    weights = training.weights / training.weights.sum()
    (whiten,), (least,) = whitening(((training.scores * weights) @ training.scores.T)[None])
    if least < SINGULAR_SCORES:
        raise BadInput("the score columns are linearly dependent", advice="Drop a redundant score.")
    sample = Sample(training.scores.T @ whiten.T, weights, options.cells)
    with progress(label, options.starts + 1) as advance:
        generator = np.random.default_rng([options.seed, START_STREAM])
        best = best_partition(sample, options.starts, generator, advance)
    centres = np.linalg.solve(whiten, best.centres.T).T
    factor = whiten.T @ best.factor
    metric = factor @ factor.T
    return Rule(
        scores=list(names), centres=sorted(centres.tolist()), metric=((metric + metric.T) / 2).tolist()
    )
