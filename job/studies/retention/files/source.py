"""What each file format provides."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from bootstrap.errors import BadInput
from job.studies.retention.moments import Integers

# pyarrow ships no types.
Column = Any

BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Batch:
    numbers: Integers
    """What the user calls each row: its line in a text file, or else its position from 1"""
    columns: Sequence[Column]


class Source(ABC):
    path: Path
    names: Sequence[str]
    size: int
    """What `advance` counts up to in one pass"""
    delimiter = ","
    typed_by_hand = False
    """Whether this is text that a person may have edited"""
    indexes: Sequence[str] = ()
    """Columns that the file marks as a row index"""

    @abstractmethod
    def batches(self, columns: Sequence[int], advance: Callable[[int], None]) -> Iterator[Batch]:
        """One pass over the columns at these positions."""

    @contextmanager
    def reading(self, kind: str, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except BadInput:
            raise
        except (pa.ArrowException, OSError, *errors) as error:
            raise BadInput(
                f"{self.path} cannot be read as {kind}: {error}",
                advice="Check that the file is whole, and that its name ends as its format requires.",
            ) from error


def folded(name: str) -> str:
    """A name without what people vary freely: spacing, letter case and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
