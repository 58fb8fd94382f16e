"""The first pass over the rows: cell masses, cell sums and the matrix of second moments.

Every array has an axis of R independent samples: 1 for a user's table, many for the coverage study.
Weights are never normalized here, since their total cancels from every ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Up to these counts, plain dot products are quicker than a matrix product or a scatter.
FEW_SCORES = 4
FEW_CELLS = 5


@dataclass(frozen=True)
class Block:
    """Some rows of each sample, few enough to stay in the processor's cache."""

    scores: Floats
    """(d, R, n)"""
    cells: NDArray[np.integer]
    """(R, n), counted from 0"""
    weights: Floats | None = None
    """(R, n), all positive"""

    @cached_property
    def slots(self) -> Integers:
        """Each row's position in a flattened (K, R) table, which can grow as new cells turn up."""
        samples = len(self.cells)
        if samples == 1:
            return self.cells.astype(np.intp, copy=False)
        slots = self.cells.astype(np.intp)
        slots *= samples
        slots += np.arange(samples)[:, None]
        return slots

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def sum_by_cell(self, columns: Sequence[Floats], cells: int) -> Floats:
        """From some (R, n) columns to their (columns, K, R) sums."""
        if cells <= FEW_CELLS:
            members = (self.cells == np.arange(cells, dtype=self.cells.dtype)[:, None, None]).astype(float)
            return np.array([np.vecdot(members, column) for column in columns])
        sums = np.zeros((len(columns), cells, len(self.cells)))
        for own, column in zip(sums, columns, strict=True):
            np.add.at(own.reshape(-1), self.slots.reshape(-1), column.reshape(-1))
        return sums

    def look_up(self, table: Floats) -> Floats:
        """From (..., K, R) values of cells to (..., R, n) values of rows."""
        return table.reshape(*table.shape[:-2], -1).take(self.slots, axis=-1)

    def transformed(self, matrix: Floats) -> Floats:
        """Each sample's scores under its own (R, d, d) matrix."""
        result = np.empty(self.scores.shape)
        np.matmul(matrix, self.scores.swapaxes(0, 1), out=result.swapaxes(0, 1))
        return result


@dataclass
class Moments:
    rows: int
    mass: Floats
    """(K, R): Σ w in each cell"""
    sums: Floats
    """(d, K, R): Σ w S in each cell"""
    second: Floats
    """(R, d, d): Σ w S Sᵀ"""

    @classmethod
    def empty(cls, scores: int, cells: int, samples: int = 1) -> Self:
        shape = (cells, samples)
        return cls(0, np.zeros(shape), np.zeros((scores, *shape)), np.zeros((samples, scores, scores)))

    def grow(self, cells: int) -> None:
        if extra := cells - len(self.mass):
            self.mass = np.pad(self.mass, [(0, extra), (0, 0)])
            self.sums = np.pad(self.sums, [(0, 0), (0, extra), (0, 0)])

    def add(self, block: Block) -> None:
        scores = np.ascontiguousarray(block.scores)
        weighted = block.weighted(scores)
        self.rows += block.cells.shape[1]
        weights = np.ones(block.cells.shape) if block.weights is None else block.weights
        by_cell = block.sum_by_cell([weights, *weighted], len(self.mass))
        self.mass += by_cell[0]
        self.sums += by_cell[1:]
        left, right = weighted.swapaxes(0, 1), scores.swapaxes(0, 1)
        if len(scores) <= FEW_SCORES:
            self.second += np.vecdot(left[:, :, None], right[:, None])
        else:
            self.second += left @ right.mT

    def of_scores(self, kept: list[int]) -> "Moments":
        return Moments(self.rows, self.mass, self.sums[kept], self.second[:, kept][:, :, kept])

    @property
    def means(self) -> Floats:
        """(d, K, R), with 0 for an empty cell"""
        return np.divide(self.sums, self.mass, out=np.zeros_like(self.sums), where=self.mass > 0)

    @property
    def occupied(self) -> Integers:
        """(R,)"""
        cells: Integers = np.count_nonzero(self.mass, axis=0)
        return cells
