"""Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from bootstrap.errors import BadInput
from job.studies.retention.files.source import BATCH_VALUES, Batch, Source

READ_BUFFER_BYTES = 1 << 18


class Parquet(Source):
    def __init__(self, path: Path):
        self.path = path
        with self.reading("Parquet", ValueError), self._open() as file:
            self.names = file.schema_arrow.names
            self.size = file.metadata.num_rows
            written_by_pandas = file.schema_arrow.pandas_metadata or {}
        self.indexes = [name for name in written_by_pandas.get("index_columns", ()) if isinstance(name, str)]
        if len(set(self.names)) < len(self.names):
            raise BadInput(f"{path} has two columns of one name", found=self.names, advice="Rename one.")

    def batches(self, columns: Sequence[int], advance: Callable[[int], None]) -> Iterator[Batch]:
        names, done = [self.names[column] for column in columns], 0
        with self.reading("Parquet"), self._open() as file:
            for batch in file.iter_batches(
                max(1, BATCH_VALUES // len(names)), columns=list(dict.fromkeys(names)), use_threads=False
            ):
                yield Batch(done + 1 + np.arange(len(batch)), [batch.column(name) for name in names])
                done += len(batch)
                advance(len(batch))

    def _open(self) -> pq.ParquetFile:
        # Without these two settings a whole row group is held in memory, however large.
        return pq.ParquetFile(self.path.resolve(), buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
