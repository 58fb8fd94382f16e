"""CSV and TSV files. Every field is read as text, so that no type is ever guessed."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bootstrap.errors import BadInput
from job.studies.retention.files.header import find_header
from job.studies.retention.files.source import Batch, Column, Source
from job.studies.retention.moments import Integers

HEADER_LINES = 200
MAX_LINE_BYTES = 1 << 20


class Delimited(Source):
    typed_by_hand = True

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str):
        self.path, self.encoding = path, encoding
        self.size = path.stat().st_size
        try:
            with self.reading("a text table", csv.Error), path.open(encoding=encoding, newline="") as file:
                lines = islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), HEADER_LINES)
                header = find_header([line.removeprefix("\ufeff") for line in lines], wanted)
        except (UnicodeError, LookupError) as error:
            raise self._undecodable() from error
        self.names, self.delimiter, self._header_line = header.fields, header.delimiter, header.number

    def batches(self, columns: Sequence[int], advance: Callable[[int], None]) -> Iterator[Batch]:
        blank: list[int] = []
        ragged: list[arrow_csv.InvalidRow] = []

        def on_other_width(row: arrow_csv.InvalidRow) -> str:
            if row.text.replace(self.delimiter, "").strip():
                ragged.append(row)
                return "error"
            blank.append(row.number)
            return "skip"

        done = 0
        with self.reading("a text table"):
            try:
                with self._open(on_other_width) as reader:
                    for batch in reader:
                        numbers = self._header_line + 1 + done + np.arange(len(batch))
                        numbers += np.searchsorted(np.array(blank) - np.arange(len(blank)), numbers, "right")
                        done += len(batch)
                        self._check_quotes(batch, numbers)
                        batch, numbers = _without_blank_rows(batch, numbers)
                        yield Batch(numbers, [batch.column(column) for column in columns])
                        advance(MAX_LINE_BYTES)
            except (pa.ArrowInvalid, UnicodeError) as error:
                if ragged:
                    raise self._ragged(ragged[0]) from error
                if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                    raise self._undecodable() from error
                if not re.search("Empty CSV file|Could not skip initial", str(error)):
                    raise

    def _open(self, on_other_width: Callable[[arrow_csv.InvalidRow], str]) -> arrow_csv.CSVStreamingReader:
        positions = [str(position) for position in range(len(self.names))]
        return arrow_csv.open_csv(
            pa.OSFile(bytes(self.path)),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=MAX_LINE_BYTES,
                skip_rows=self._header_line,
                column_names=positions,
                encoding=self.encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )

    def _check_quotes(self, batch: pa.RecordBatch, numbers: Integers) -> None:
        """A quote left open in the last column swallows the rows after it, and the reader does not mind."""
        separator = re.escape(self.delimiter)
        whole_row = rf"[\r\n]([^\r\n{separator}]*{separator}){{{min(len(self.names) - 1, 100)}}}"
        if (at := first(pc.match_substring_regex(batch.columns[-1], whole_row))) is not None:
            raise BadInput(f"row {numbers[at]}: a quote is not closed", advice="Close or remove it.")

    def _ragged(self, row: arrow_csv.InvalidRow) -> BadInput:
        return BadInput(
            f"row {row.number} has {row.actual_columns} fields, and the header has {row.expected_columns}",
            found=row.text[:200],
            advice=f"Name every column, a row index too. Quote any value with {self.delimiter!r} in it, "
            "and remove lines that are not data.",
        )

    def _undecodable(self) -> BadInput:
        return BadInput(
            f"{self.path} is not {self.encoding} text",
            advice="Save it as CSV in UTF-8, or name its encoding, such as --encoding cp1252.",
        )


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
