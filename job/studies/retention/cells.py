"""Numbers a user's labels as cells, and cuts the rows into blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from bootstrap.errors import BadInput
from job.studies.retention.moments import Block, Floats, Integers, Moments
from job.studies.retention.rows import MAX_CELLS, Label, Rows, no_rows

BLOCK_VALUES = 1 << 16
LEAST_BLOCK_ROWS = 1 << 10


@dataclass(frozen=True)
class NumberedBlock(Block):
    numbers: Integers = field(kw_only=True)


class Cells:
    def __init__(self, rows: Rows):
        self.rows = rows
        self.numbering: dict[Label, int] = {}
        self.counts: Integers = np.zeros(0, np.intp)
        self.weightless_rows = 0
        self.transform: Floats | None = None
        """A (1, d, d) matrix that is applied to the scores as they are read"""

    def blocks(self) -> Iterator[NumberedBlock]:
        self.weightless_rows = 0
        for given in self.rows.checked():
            chunk = given.without_weightless()
            self.weightless_rows += len(given.numbers) - len(chunk.numbers)
            assert chunk.labels is not None
            numbering = [self.numbering.setdefault(name, len(self.numbering)) for name in chunk.labels.names]
            if len(self.numbering) > MAX_CELLS:
                raise BadInput(
                    f"there are more than {MAX_CELLS:,} different labels",
                    advice="The labels must name cells, not rows.",
                )
            cells = np.take(numbering, chunk.labels.codes)
            # Some work on a block grows with K, so a block is never much shorter than that.
            step = max(BLOCK_VALUES // len(chunk.scores), LEAST_BLOCK_ROWS, len(self.numbering))
            for start in range(0, len(cells), step):
                part = chunk.select(slice(start, start + step))
                weights = None if part.weights is None else part.weights[None]
                block = NumberedBlock(
                    part.scores[:, None], cells[None, start : start + step], weights, numbers=part.numbers
                )
                yield (
                    block
                    if self.transform is None
                    else replace(block, scores=block.transformed(self.transform))
                )

    def moments(self) -> Moments:
        """Make a pass, which also finds the cells and counts their rows."""
        moments = Moments.empty(len(self.rows.scores), 0)
        counts = np.zeros(0, np.intp)
        for block in self.blocks():
            moments.grow(len(self.numbering))
            moments.add(block)
            if block.weights is not None:
                earlier, counts = counts, np.bincount(block.cells[0], minlength=len(self.numbering))
                counts[: len(earlier)] += earlier
        if not moments.rows:
            raise no_rows()
        self.counts = counts if len(counts) else moments.mass[:, 0].astype(np.intp)
        return moments

    def counts_by_label(self) -> dict[Label, int]:
        """Occupied cells: numbers in order, then text."""
        pairs = zip(self.numbering, self.counts.tolist(), strict=False)
        return dict(sorted((pair for pair in pairs if pair[1]), key=lambda p: (isinstance(p[0], str), p[0])))
