"""numpy's npz archives. A vector is a column, and a matrix `s` gives the columns `s[0]`, `s[1]` and so on."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bootstrap.errors import BadInput
from job.studies.retention.files.source import BATCH_VALUES, Batch, Source

DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, SyntaxError, TokenError)
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Stream:
    """Consecutive bytes of a member that hold `width` columns, row after row."""

    member: str
    offset: int
    dtype: np.dtype[Any]
    width: int

    def read(self, file: IO[bytes], rows: int) -> NDArray[Any]:
        data = file.read(rows * self.width * self.dtype.itemsize)
        values = np.frombuffer(data, self.dtype).reshape(rows, self.width)
        return values.astype(self.dtype.newbyteorder("="), copy=False)


class Npz(Source):
    """`numpy.load` would read each array whole, so this takes only their headers from numpy."""

    def __init__(self, path: Path):
        self.path = path
        self._places: dict[str, tuple[Stream, int]] = {}
        with self.reading("npz", *DAMAGE), zipfile.ZipFile(path) as archive:
            lengths = {
                member.removesuffix(".npy"): rows
                for member in archive.namelist()
                if (rows := self._add(archive, member)) is not None
            }
        if len(set(lengths.values())) > 1:
            raise BadInput(
                f"the arrays of {path} differ in length",
                found=lengths,
                advice="Give each a value for every row.",
            )
        self.names = list(self._places)
        self.size = max(lengths.values(), default=0)

    def batches(self, columns: Sequence[int], advance: Callable[[int], None]) -> Iterator[Batch]:
        places = [self._places[self.names[column]] for column in columns]
        with self.reading("npz", *DAMAGE), zipfile.ZipFile(self.path) as archive, ExitStack() as stack:
            files = {stream: stack.enter_context(archive.open(stream.member)) for stream in dict(places)}
            for stream, file in files.items():
                file.seek(stream.offset)
            step = max(1, 8 * BATCH_VALUES // sum(stream.width * stream.dtype.itemsize for stream in files))
            for start in range(0, self.size, step):
                rows = min(step, self.size - start)
                values = {stream: stream.read(file, rows) for stream, file in files.items()}
                arrays = [pa.array(values[stream][:, at]) for stream, at in places]
                yield Batch(start + 1 + np.arange(rows), arrays)
                advance(rows)

    def _add(self, archive: zipfile.ZipFile, member: str) -> int | None:
        """Note a member's columns and return its length, or None for a single value."""
        name, npy = member.removesuffix(".npy"), np.lib.format
        with archive.open(member) as file:
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, by_column, dtype = read(file)
            offset = file.tell()
        if not shape:
            return None
        if dtype.kind not in "biufUS" or len(shape) > 2 or max(shape[1:], default=1) > MAX_COLUMNS:
            raise BadInput(
                f"the array {name!r} of {self.path} is not a column or a table",
                expected=f"numbers or text, shaped (rows,) or (rows, at most {MAX_COLUMNS:,})",
                found=f"{dtype} {shape}",
                advice="Pickled objects are never loaded: save text with .astype(str).",
            )
        if len(shape) == 1:
            self._places[name] = (Stream(member, offset, dtype, 1), 0)
        for column in range(shape[1] if len(shape) == 2 else 0):
            self._places[f"{name}[{column}]"] = (
                (Stream(member, offset + column * shape[0] * dtype.itemsize, dtype, 1), 0)
                if by_column
                else (Stream(member, offset, dtype, shape[1]), column)
            )
        return shape[0]
