"""Writes a rule, or a table with a rule's labels. No input is replaced, and no file left half done."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from attest.console import progress
from bootstrap.errors import BadInput
from job.studies.retention.files.columns import find_one
from job.studies.retention.files.reading import PARQUET_SUFFIXES
from job.studies.retention.files.source import Column, Source, folded
from job.studies.retention.files.values import NumberReader, is_text
from job.studies.retention.rows import check_values, no_rows
from job.studies.retention.rule import Rule

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
FORMULA = r"^(\s*[-+=@＝＋－＠]|[\t\r\n])"
SIGNED_NUMBER = r"^ *[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)? *$"


def check_output(path: Path, inputs: Sequence[Path], force: bool) -> None:
    if not path.parent.is_dir():
        raise BadInput(f"the folder {path.parent} does not exist", advice="Make it, or choose another path.")
    if not path.exists():
        return
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise BadInput(f"{path} is an input, and is never overwritten", advice="Give --out another name.")
    if not path.is_file():
        raise BadInput(f"{path} is not a regular file", advice="Give --out the name of a file.")
    if not force:
        raise BadInput(f"{path} exists", advice="Give --out another name, or add --force to replace it.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_labelled(source: Source, rule: Rule, label: str, path: Path) -> int:
    """Copy the table with one more column, and return how many rows it has."""
    suffix = path.suffix.lower()
    if suffix not in TEXT_SUFFIXES | PARQUET_SUFFIXES:
        raise BadInput(f"cannot write {path}", advice="End the file's name with .csv, .tsv or .parquet.")
    if folded(label) in map(folded, source.names):
        raise BadInput(
            f"{source.path} has a column called {label!r}", advice="Name the new one with --label."
        )
    batches = _labelled(source, rule, label, parsed=suffix in PARQUET_SUFFIXES)
    if (start := next(batches, None)) is None:
        raise no_rows()
    rows = 0
    with replacing(path) as file:
        if suffix in PARQUET_SUFFIXES:
            writer = pq.ParquetWriter(file, start.schema)
        else:
            delimiter = "\t" if suffix == ".tsv" else ";" if source.delimiter == ";" else ","
            writer = TextWriter(file, start.schema.names, delimiter)
        try:
            for batch in chain([start], batches):
                writer.write(batch)
                rows += len(batch)
        finally:
            if suffix in PARQUET_SUFFIXES:
                writer.close()
    return rows


def _labelled(source: Source, rule: Rule, label: str, parsed: bool) -> Iterator[pa.RecordBatch]:
    """Every column stays as it was, but that scores in text become numbers if `parsed`."""
    positions, reader = [find_one(source, name) for name in rule.scores], NumberReader(source)
    with progress("labelling", source.size) as advance:
        for batch in source.batches(range(len(source.names)), advance):
            if len(rows := batch.numbers):
                columns = list(batch.columns)
                scores = np.array([reader.read(columns[at], source.names[at], rows) for at in positions])
                check_values(scores, rule.scores, rows)
                for at, values in zip(positions, scores, strict=True):
                    columns[at] = values if parsed and is_text(columns[at]) else columns[at]
                yield pa.record_batch([*columns, rule.assign(scores)], names=[*source.names, label])


class TextWriter:
    def __init__(self, file: BinaryIO, names: Sequence[str], delimiter: str):
        self.file, self.delimiter = file, delimiter
        self.write(pa.record_batch([[name] for name in names], names=names))

    def write(self, batch: pa.RecordBatch) -> None:
        safe = pa.record_batch([_inert(column) for column in batch.columns], names=batch.schema.names)
        # Arrow quotes all text or none, and numbers read from text should stay bare where they can.
        for quoting in ("none", "needed"):
            sink = pa.BufferOutputStream()
            options = arrow_csv.WriteOptions(
                include_header=False, delimiter=self.delimiter, quoting_style=quoting
            )
            try:
                arrow_csv.write_csv(safe, sink, options)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                if quoting == "needed":
                    raise BadInput(
                        f"a column cannot be written as text: {error}", advice="Write Parquet."
                    ) from error
            else:
                self.file.write(sink.getvalue())
                return


def _inert(column: Column) -> Column:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_primitive(column.type):
        return column
    text = column.cast(pa.string())
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
