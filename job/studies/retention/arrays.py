"""Arrays, lists, data frames and tensors as rows. Rows are numbered from 0."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bootstrap.errors import BadInput
from job.studies.retention.moments import Floats, Integers
from job.studies.retention.rows import Chunk, Label, Labels, Rows, missing

CHUNK_VALUES = 1 << 17
# What pandas, readr, polars and Arrow call a column that had no name.
UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")


def rows_of(
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> Rows:
    table = matrix(scores)
    names = names or column_names(scores) or [str(column) for column in range(table.shape[1])]
    for name in filter(UNNAMED.fullmatch, names):
        raise BadInput(f"the column {name!r} looks like a row index, not a score", advice="Drop or name it.")
    coded = None if labels is None else _encode(_column(labels, "labels", len(table)))
    weighed = None if weights is None else _column(weights, "weights", len(table))[:, None]
    step = max(CHUNK_VALUES // max(len(names), 1), len(coded.names) if coded else 1)

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(table), step):
            part = slice(start, start + step)
            numbers = np.arange(*part.indices(len(table)))
            yield Chunk(
                numbers,
                _floats(table[part], names, numbers).T,
                None if weighed is None else _floats(weighed[part], ["weights"], numbers)[:, 0],
                coded and Labels(coded.codes[part], coded.names),
            )

    return Rows(names, chunks)


def column_names(table: object) -> list[str] | None:
    """Those of an Arrow table, or of a pandas or polars frame."""
    names = getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else [str(name) for name in names]


def matrix(scores: ArrayLike) -> NDArray[Any]:
    table = _array(scores, "scores")
    if table.ndim not in (1, 2):
        raise BadInput("the scores have the wrong shape", expected="(n, d) or (n,)", found=table.shape)
    return table[:, None] if table.ndim == 1 else table


def _array(values: Any, what: str) -> NDArray[Any]:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    if hasattr(values, "filled") and np.any(values.mask):
        values = np.where(values.mask, np.array(None), values.data)
    try:
        # numpy would turn a list's NaN into the text "nan", and its long integers into floats.
        return np.asarray(values, object if what == "labels" and isinstance(values, list | tuple) else None)
    except ValueError as error:
        raise BadInput(f"the {what} are not a rectangular array: {error}") from error


def _column(values: ArrayLike, what: str, rows: int) -> NDArray[Any]:
    column = _array(values, what)
    if column.shape not in {(rows,), (rows, 1)}:
        raise BadInput(
            f"the {what} do not match the scores",
            expected=f"one for each of {rows} rows",
            found=f"shape {column.shape}",
            advice="Give the scores as (rows, parameters).",
        )
    return column.reshape(rows)


def _floats(values: NDArray[Any], names: Sequence[str], numbers: Integers) -> Floats:
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    if values.dtype == object:
        with suppress(TypeError, ValueError, OverflowError):
            return values.astype(np.float64)
    floats = np.empty(values.shape)
    for (row, column), value in np.ndenumerate(values.astype(object)):
        try:
            floats[row, column] = np.nan if _is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            raise BadInput(
                f"row {numbers[row]}, column {names[column]!r}: {value!r} is not a real number",
                advice="Correct it, or leave the column out if it is no score.",
            ) from None
    return floats


def _encode(labels: NDArray[Any]) -> Labels:
    if labels.dtype.kind in "iu" and len(labels):
        low, high = int(labels.min()), int(labels.max())
        if high - low < len(labels):
            offsets = np.subtract(labels, low, dtype=np.uint64 if low > 0 else np.intp, casting="unsafe")
            present = np.zeros(high - low + 1, bool)
            present[offsets.view(np.intp)] = True
            names = [low + offset for offset in np.flatnonzero(present).tolist()]
            return Labels((np.cumsum(present) - 1).take(offsets.view(np.intp)), names)
    values = labels.tolist()
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise BadInput(f"a label must be text or a number: {error}") from error
    coded = np.fromiter(map(codes.__getitem__, values), np.intp, len(values))
    for value, code in codes.items():
        if _is_missing(value):
            raise missing(int(np.argmax(coded == code)), "labels")
    return Labels(coded, [as_label(value) for value in codes])


def as_label(value: object) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int | str) else str(value)


def _is_missing(value: object) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA will not say."""
    try:
        return value is None or bool(value != value) or value in ("", math.inf, -math.inf)
    except TypeError:
        return True
