"""A frozen rule: each score goes to the nearest cell centre in a fixed metric."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from attest.records import Record, parse_json, validate
from bootstrap.errors import BadInput
from job.studies.retention.arrays import column_names, matrix, rows_of
from job.studies.retention.moments import Floats, Integers

MAX_RULE_BYTES = 100_000_000
DISTANCES_AT_ONCE = 1 << 16


class Rule(Record):
    """Sends s to the cell b with the least (s − c_b)ᵀ G (s − c_b), and a tie to the lowest b."""

    version: Literal[1] = 1
    scores: Sequence[str] = Field(min_length=1)
    centres: Sequence[Sequence[float]] = Field(min_length=1)
    """(K, d)"""
    metric: Sequence[Sequence[float]]
    """(d, d): G"""

    @model_validator(mode="after")
    def _is_a_metric(self) -> Self:
        d = len(self.scores)
        if len(self.metric) != d or any(len(row) != d for row in (*self.centres, *self.metric)):
            raise ValueError(f"the centres need {d} values each, and the metric {d} by {d}")
        if not np.array_equal(self.metric, np.transpose(self.metric)):
            raise ValueError("the metric is not symmetric")
        np.linalg.cholesky(self.metric)  # raises a ValueError unless it is positive definite
        return self

    @classmethod
    def load(cls, path: Path | str) -> Self:
        path = Path(path)
        if (
            path.suffix.lower() in {".csv", ".tsv", ".parquet", ".npz"}
            or path.stat().st_size > MAX_RULE_BYTES
        ):
            raise BadInput(
                f"{path} is not a rule", advice="Give the JSON file that `fit` wrote, then the table."
            )
        value = parse_json(path.read_bytes(), str(path))
        if (version := value.get("version") if isinstance(value, dict) else None) != 1:
            raise BadInput(
                f"{path} is not a rule that this release reads",
                expected="format version 1",
                found="no version" if version is None else version,
                advice="Use the release that wrote it, or fit the rule again.",
            )
        return validate(cls, value, str(path))

    def apply(self, scores: ArrayLike) -> Integers:
        """The cell of each row, from 0. A data frame's columns are found by name."""
        table, names = matrix(scores), column_names(scores)
        if names and set(self.scores) <= set(names):
            table = table[:, [names.index(name) for name in self.scores]]
        elif table.shape[1] != len(self.scores) or (names and not all(map(str.isdigit, self.scores))):
            raise BadInput(
                "these are not the scores that the rule was fitted to",
                expected=", ".join(self.scores),
                found=", ".join(names) if names else f"{table.shape[1]} columns",
            )
        parts = [self.assign(chunk.scores) for chunk in rows_of(table, names=self.scores).checked()]
        return np.concatenate([np.zeros(0, np.intp), *parts])

    def assign(self, scores: Floats) -> Integers:
        """As `apply`, for checked (d, n) scores."""
        factor = np.linalg.cholesky(self.metric)
        return nearest(scores.T @ factor, np.array(self.centres) @ factor)


def nearest(points: Floats, centres: Floats) -> Integers:
    """For each of (n, d) points, the first of the nearest of (K, d) centres."""
    cells = np.empty(len(points), np.intp)
    halves = np.vecdot(centres, centres) / 2
    step = max(1, DISTANCES_AT_ONCE // len(centres))
    for start in range(0, len(points), step):
        cells[start : start + step] = (halves - points[start : start + step] @ centres.T).argmin(axis=1)
    return cells
