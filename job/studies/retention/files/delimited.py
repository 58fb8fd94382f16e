"""CSV and TSV files. Every field is read as text, so that no type is ever guessed."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bootstrap.errors import BadInput
from job.studies.retention.files.header import find_header
from job.studies.retention.files.source import Batch, Column, Source
from job.studies.retention.moments import Integers

HEADER_LINES = 200
CHUNK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 1 << 20


class Delimited(Source):
    """Python reads the text and Arrow parses it, a chunk at a time.

    Arrow's own streaming reader calls into Python from a thread, and can hang at exit after an error.
    """

    typed_by_hand = True

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str):
        self.path, self.encoding = path, encoding
        self.size = path.stat().st_size
        with self._open() as file:
            header = find_header([_line(file).removeprefix("\ufeff") for _ in range(HEADER_LINES)], wanted)
        self.names, self.delimiter, self._header_line = header.fields, header.delimiter, header.number

    def batches(self, columns: Sequence[int], advance: Callable[[int], None]) -> Iterator[Batch]:
        with self._open() as file:
            for _ in range(self._header_line):
                _line(file)
            rows, position = self._header_line, 0
            while text := _whole_rows(file):
                batch, blank = self._parse(text, rows)
                numbers = rows + 1 + np.delete(np.arange(len(batch) + len(blank)), blank)
                rows += len(batch) + len(blank)
                self._check_quotes(batch, numbers)
                batch, numbers = _without_blank_rows(batch, numbers)
                yield Batch(numbers, [batch.column(column) for column in columns])
                advance(file.buffer.tell() - position)
                position = file.buffer.tell()

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with (
                self.reading("a text table", csv.Error),
                self.path.open(encoding=self.encoding, newline="") as file,
            ):
                yield file
        except (UnicodeError, LookupError) as error:
            raise BadInput(
                f"{self.path} is not {self.encoding} text",
                advice="Save it as CSV in UTF-8, or name its encoding, such as --encoding cp1252.",
            ) from error

    def _parse(self, text: str, rows_before: int) -> tuple[pa.RecordBatch, list[int]]:
        """The rows that are as wide as the header, and the positions of the others, which must be blank."""
        blank: list[int] = []
        ragged: list[arrow_csv.InvalidRow] = []

        def on_other_width(row: arrow_csv.InvalidRow) -> str:
            blank.append(row.number - 1)
            if not ragged and row.text.replace(self.delimiter, "").strip():
                ragged.append(row)
            return "skip"

        data, positions = text.encode(), [str(position) for position in range(len(self.names))]
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=positions),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
        for row in ragged:
            raise BadInput(
                f"row {rows_before + row.number} has {row.actual_columns} fields, "
                f"and the header has {row.expected_columns}",
                found=row.text[:200],
                advice=f"Name every column, a row index too. Quote any value with {self.delimiter!r} in it, "
                "and remove lines that are not data.",
            )
        return pa.record_batch([column.combine_chunks() for column in table.columns], names=positions), blank

    def _check_quotes(self, batch: pa.RecordBatch, numbers: Integers) -> None:
        """A quote left open in the last column swallows the rows after it, and the reader does not mind."""
        separator = re.escape(self.delimiter)
        whole_row = rf"[\r\n]([^\r\n{separator}]*{separator}){{{min(len(self.names) - 1, 100)}}}"
        if (at := first(pc.match_substring_regex(batch.columns[-1], whole_row))) is not None:
            raise BadInput(f"row {numbers[at]}: a quote is not closed", advice="Close or remove it.")


def _line(file: TextIO) -> str:
    if len(line := file.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
        raise BadInput(
            f"a line has more than {MAX_LINE_CHARACTERS:,} characters",
            advice="Give each row a line of its own.",
        )
    return line


def _whole_rows(file: TextIO) -> str:
    """A chunk that ends with a line, and outside quotes unless the quote is a stray one."""
    parts = [file.read(CHUNK_CHARACTERS) + _line(file)]
    quotes, extra = parts[0].count('"'), 0
    while quotes % 2 and extra < MAX_LINE_CHARACTERS and (line := _line(file)):
        parts.append(line)
        quotes, extra = quotes + line.count('"'), extra + len(line)
    return "".join(parts)


def first(flags: Column) -> int | None:
    """The position of the first true value."""
    found = pc.indices_nonzero(flags)
    return found[0].as_py() if len(found) else None


def _without_blank_rows(batch: pa.RecordBatch, numbers: Integers) -> tuple[pa.RecordBatch, Integers]:
    filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        filled |= np.from_dlpack(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0
        if filled.all():
            return batch, numbers
    return batch.filter(filled), numbers[filled]
