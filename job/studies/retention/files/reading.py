"""Opens a table, and presents chosen columns as the estimator's rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from attest.console import progress
from bootstrap.errors import BadInput
from job.studies.retention.files.columns import find, find_one, other_columns
from job.studies.retention.files.delimited import Delimited
from job.studies.retention.files.npz import Npz
from job.studies.retention.files.parquet import Parquet
from job.studies.retention.files.source import Source
from job.studies.retention.files.values import LabelReader, NumberReader
from job.studies.retention.rows import Chunk, Rows

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
UNREAD_SUFFIXES = {".xlsx", ".xls", ".ods", ".npy", ".json", ".gz", ".zip", ".feather", ".h5", ".root"}


def open_table(path: Path, wanted: Sequence[str | None] = (), encoding: str = "utf-8") -> Source:
    """`wanted` are names that the header should have, which helps to tell it from a title."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise BadInput(f"{path} {problem}", advice="Give the path of one saved table: it is read twice.")
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise BadInput(f"{suffix} files are not read", advice="Save the table as CSV, TSV, Parquet or npz.")
    if suffix in PARQUET_SUFFIXES:
        return Parquet(path)
    return Npz(path) if suffix == ".npz" else Delimited(path, list(filter(None, wanted)), encoding)


def choose_scores(
    source: Source, scores: Sequence[str], others: Sequence[str | None], also: Sequence[int] = ()
) -> list[int]:
    """The columns named in `scores` or, if there are none, all but the `others`; and `also`."""
    taken = [at for name in others if name for at in find(source, name)]
    chosen = [at for name in scores for at in find(source, name)] or other_columns(source, [*taken, *also])
    chosen += [at for at in also if at not in chosen]
    for name, uses in Counter(source.names[at] for at in [*chosen, *taken]).items():
        if uses > 1:
            raise BadInput(
                f"the column {name!r} is used twice", advice="Give each column one name and one role."
            )
    return chosen


def rows_from(
    source: Source,
    scores: Sequence[int],
    *,
    label: str | None = None,
    weight: str | None = None,
    merge_similar: bool | None = None,
) -> Rows:
    numeric = [*scores, *([find_one(source, weight)] if weight else [])]
    labelled = [find_one(source, label)] if label else []
    names = [source.names[at] for at in numeric]
    passes = count(1)

    def chunks() -> Iterator[Chunk]:
        numbers = NumberReader(source)
        labels = LabelReader(source, source.names[labelled[0]], merge_similar) if labelled else None
        with progress(f"reading, pass {next(passes)}", source.size) as advance:
            for batch in source.batches([*numeric, *labelled], advance):
                if len(rows := batch.numbers):
                    columns = zip(batch.columns, names, strict=False)
                    values = np.array([numbers.read(column, name, rows) for column, name in columns])
                    cells = labels.read(batch.columns[-1], rows) if labels else None
                    yield Chunk(rows, values[: len(scores)], values[-1] if weight else None, cells)
        if labels:
            labels.finish()

    return Rows(names[: len(scores)], chunks, names[-1] if weight else "")
