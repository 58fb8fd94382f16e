"""Finds the separator and the header of a text table, below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootstrap.errors import BadInput
from job.studies.retention.files.source import folded

# The comma comes last, since the others' files may hold decimal commas.
DELIMITERS = "\t;|,"
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Line:
    delimiter: str
    fields: Sequence[str]
    number: int
    """Where it ends, from 1"""

    @property
    def names(self) -> int:
        """How many of its fields could name a column. pandas calls columns 0, 1, 2 and so on."""
        numbers = [field for field in self.fields if NUMBER.fullmatch(field)]
        counting = numbers == [str(position) for position in range(len(numbers))]
        return sum(map(bool, self.fields)) - (0 if counting else len(numbers))


def find_header(text: Sequence[str], wanted: Sequence[str]) -> Line:
    """Of the lines with the wanted names, or else of those as wide as the table, the one with most names."""
    readings = [list(_lines(text, delimiter)) for delimiter in DELIMITERS]
    if not all(readings):
        raise BadInput("the file is empty", advice="Export the table again.")
    needed = set(map(folded, wanted))
    candidates = [
        line for lines in readings for line in lines if needed and needed <= set(map(folded, line.fields))
    ]
    if not candidates:
        lines = next((lines for lines in readings if _width(lines) > 1), readings[0])
        width = _width(lines)
        candidates = [line for line in lines if len(line.fields) == width]
    header = max(candidates, key=lambda line: line.names)
    lines = readings[DELIMITERS.index(header.delimiter)]
    before, after = lines[: lines.index(header)], lines[lines.index(header) + 1 :]
    if header.names < sum(map(bool, header.fields)) and any(line.names >= header.names for line in after):
        raise BadInput(
            "the file has no header, or one with fewer names than the rows have fields",
            found=header.delimiter.join(lines[0].fields)[:200],
            advice="Give every column a name, on one line above the data.",
        )
    for line in before:
        if len(line.fields) == len(header.fields) > 2 and all(line.fields) and line.names <= 1:
            raise BadInput(
                f"row {line.number} looks like data, but stands above the header",
                advice="Move the header up.",
            )
    return header


def _lines(text: Sequence[str], delimiter: str) -> Iterator[Line]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(fields := [field.strip() for field in row]):
            yield Line(delimiter, fields, reader.line_num)


def _width(lines: Sequence[Line]) -> int:
    """The commonest number of fields, or the greater of two as common."""
    counts = Counter(len(line.fields) for line in lines)
    return max(counts, key=lambda width: (counts[width], width))
