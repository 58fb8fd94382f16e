"""Turns a file's columns into numbers and labels, or says which value is wrong."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootstrap.errors import BadInput
from job.studies.retention.arrays import as_label
from job.studies.retention.files.delimited import first
from job.studies.retention.files.source import Column, Source, folded
from job.studies.retention.moments import Floats, Integers
from job.studies.retention.rows import Label, Labels, missing

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
WHOLE_NUMBER = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,99}))(?:[.,]0+)?")
# What numpy.savetxt makes of an integer.
SCIENTIFIC = re.compile(r"-?[0-9]\.[0-9]{6,20}e\+[0-9]{2}")
TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
LIKE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def is_text(column: Column) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary())


class NumberReader:
    """Reads the numeric columns of one file, which must agree on their decimal mark."""

    def __init__(self, source: Source):
        self.source = source
        self._marks: dict[str, str] = {}
        """Each decimal mark seen, and where"""

    def read(self, column: Column, name: str, rows: Integers) -> Floats:
        if column.null_count:
            raise missing(rows[first(column.is_null()) or 0], name)
        if is_text(column):
            column = self._parse(column.cast(pa.string()), name, rows)
        elif pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
            raise BadInput(
                f"the column {name!r} holds {column.type}, not plain numbers",
                advice="Give each score a column of its own, and name those columns with --score.",
            )
        return np.asarray(np.from_dlpack(column.cast(pa.float64(), safe=False)), np.float64)

    def _parse(self, given: Column, name: str, rows: Integers) -> Column:
        if (numbers := _cast(given)) is not None:
            self._note_mark(".", given, name, rows)
            return numbers
        text = pc.replace_substring(pc.utf8_trim_whitespace(given), "−", "-")
        pointed = pc.replace_substring(text, ",", ".")
        if (numbers := _cast(pointed)) is None:
            at = bisect_left(range(len(text)), True, key=lambda last: _cast(pointed[: last + 1]) is None)
            if (value := text[at].as_py()).casefold() in MISSING:
                raise missing(rows[at], name)
            raise BadInput(
                f"row {rows[at]}, column {name!r}: {value[:80]!r} is not a number",
                advice="Write numbers plainly, as in -1234.5, and remove rows of units or totals. "
                "If this column is no score, name the scores with --score.",
            )
        self._note_mark(".", text, name, rows)
        if "," not in self._marks and self.source.delimiter != ";":
            commas = pc.match_substring(text, ",")
            if (row := first(commas)) is not None and commas == pc.match_substring_regex(
                text, LIKE_THOUSANDS
            ):
                raise BadInput(
                    f"row {rows[row]}, column {name!r}: the comma in {text[row].as_py()!r} may mark "
                    "thousands or decimals",
                    advice="Write numbers with a decimal point and no thousands separator.",
                )
        self._note_mark(",", text, name, rows)
        return numbers

    def _note_mark(self, mark: str, text: Column, name: str, rows: Integers) -> None:
        if mark not in self._marks and (at := first(pc.match_substring(text, mark))) is not None:
            self._marks[mark] = f"{text[at].as_py()!r} in row {rows[at]}, column {name!r}"
        if len(self._marks) > 1:
            raise BadInput(
                "some numbers have a point and others a comma, so one of them may mark thousands",
                found=" and ".join(self._marks.values()),
                advice="Use one decimal mark throughout, and no thousands separator.",
            )


class LabelReader:
    """Reads the label column in one pass. Only labels that a person may have typed are tidied."""

    def __init__(self, source: Source, name: str, merge: bool | None):
        self.source, self.name, self.merge = source, name, merge
        self._tidied: dict[str, Label] = {}
        self._spellings: dict[str, str] = {}
        self._last: tuple[int, Label] | None = None
        """The latest row, if no earlier one has its label"""

    def read(self, column: Column, rows: Integers) -> Labels:
        if column.null_count:
            raise missing(rows[first(column.is_null()) or 0], self.name)
        if pa.types.is_nested(column.type):
            raise BadInput(f"the column {self.name!r} holds {column.type}", expected="text or integers")
        coded = (column.cast(pa.string()) if is_text(column) else column).dictionary_encode()
        codes, values = np.from_dlpack(coded.indices).astype(np.intp), coded.dictionary.to_pylist()
        alone = values[codes[-1]] not in self._tidied and np.count_nonzero(codes == codes[-1]) == 1
        names = [self._label(value) for value in values]
        if None in names:
            raise missing(rows[np.argmax(codes == names.index(None))], self.name)
        labels: Sequence[Label] = [name for name in names if name is not None]
        self._last = (rows[-1], labels[codes[-1]]) if alone else None
        return Labels(codes, labels)

    def finish(self) -> None:
        if self.source.typed_by_hand and self._last and TOTAL.fullmatch(str(self._last[1])):
            raise BadInput(
                f"row {self._last[0]}, labelled {self._last[1]!r}, looks like a row of totals",
                advice="Remove it or, if it is data, rename its cell.",
            )

    def _label(self, value: object) -> Label | None:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else as_label(value)
        if value not in self._tidied:
            if (label := self._tidy(value) if self.source.typed_by_hand else value or None) is None:
                return None
            self._tidied[value] = label
        return self._tidied[value]

    def _tidy(self, given: str) -> Label | None:
        text = " ".join(unicodedata.normalize("NFC", given).replace("\0", "").split())
        if len(text) > 1 and text[0] == text[-1] == '"':  # quoted after a space, which the reader keeps
            text = text[1:-1]
        if text.casefold() in MISSING:
            return None
        if whole := WHOLE_NUMBER.fullmatch(text):
            return int(whole[1])
        if SCIENTIFIC.fullmatch(text):
            return as_label(float(text))
        earlier = self._spellings.setdefault(folded(text).removesuffix("."), text)
        if earlier == text or self.merge is False:
            return text
        if self.merge or _is_one_word(earlier, text):
            return earlier
        raise BadInput(
            f"the labels {earlier!r} and {text!r} in column {self.name!r} differ only in case or spelling",
            advice="Add --merge-similar if they are one cell, or --keep-similar if they are two.",
        )


def _is_one_word(one: str, other: str) -> bool:
    """Low and LOW are. In codes such as a and A, or Aa and AA, the case may be all that matters."""
    usual = {one.lower(), one.upper(), one.title(), one.capitalize()}
    return {one, other} <= usual and re.search(r"[^\W\d_]{3}", one) is not None


def _cast(text: Column) -> Column | None:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
