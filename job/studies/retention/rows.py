"""A user's rows, in checked chunks. Arrays and files both come to the estimator in this form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootstrap.errors import BadInput
from job.studies.retention.moments import Flags, Floats, Integers

Label = int | float | str

MAX_SCORES = 1_000
MAX_CELLS = 1_000_000
# Within these, no product of two scores and a weight overflows, and no whole column underflows.
MAX_SCORE = 1e75
MAX_WEIGHT = 1e100
MIN_SCORE, MIN_WEIGHT = 1 / MAX_SCORE, 1 / MAX_WEIGHT


@dataclass(frozen=True)
class Labels:
    """Row i has the label `names[codes[i]]`."""

    codes: Integers
    names: Sequence[Label]


@dataclass(frozen=True)
class Chunk:
    numbers: Integers
    """(n,): what the user calls each row"""
    scores: Floats
    """(d, n)"""
    weights: Floats | None = None
    labels: Labels | None = None

    def select(self, rows: slice | Flags | Integers) -> Self:
        return replace(
            self,
            numbers=self.numbers[rows],
            scores=self.scores[:, rows],
            weights=None if self.weights is None else self.weights[rows],
            labels=self.labels and Labels(self.labels.codes[rows], self.labels.names),
        )

    def without_weightless(self) -> Self:
        return self if self.weights is None or self.weights.all() else self.select(self.weights > 0)


@dataclass(frozen=True)
class Rows:
    """A table that can be read more than once."""

    scores: Sequence[str]
    chunks: Callable[[], Iterator[Chunk]]
    weight: str = "weights"

    def __post_init__(self) -> None:
        if not 1 <= len(self.scores) <= MAX_SCORES:
            raise BadInput(
                f"there are {len(self.scores):,} score columns",
                expected=f"1 to {MAX_SCORES:,}",
                advice="Give one row for each event and one column for each parameter.",
            )

    def checked(self) -> Iterator[Chunk]:
        for chunk in self.chunks():
            if len(chunk.numbers):
                check_values(chunk.scores, self.scores, chunk.numbers)
                if chunk.weights is not None:
                    check_values(chunk.weights[None], [self.weight], chunk.numbers, 0, MAX_WEIGHT)
                yield chunk


def no_rows() -> BadInput:
    return BadInput("there are no rows of data, or none of positive weight", advice="Check the table.")


def missing(row: int, column: str) -> BadInput:
    return BadInput(
        f"row {row}, column {column!r}: the value is missing",
        advice="Fill it in or remove the row. No row is ever dropped for you.",
    )


def check_values(
    values: Floats,
    columns: Sequence[str],
    numbers: Integers,
    least: float = -MAX_SCORE,
    most: float = MAX_SCORE,
) -> None:
    if least <= values.min() and values.max() <= most:
        return
    row, column = np.argwhere(~((least <= values) & (values <= most)).T)[0]
    value, where = values[column, row], f"row {numbers[row]}, column {columns[column]!r}"
    if np.isnan(value):
        raise missing(numbers[row], columns[column])
    if np.isinf(value):
        raise BadInput(f"{where}: {value} is not finite", advice="Correct it or remove the row.")
    if value < 0 and least == 0:
        raise BadInput(
            f"{where}: the weight {value:g} is negative", advice="Importance weights must be 0 or more."
        )
    raise BadInput(
        f"{where}: {value:g} is beyond ±{most:g}", advice="Rescale the column: the result will not change."
    )
