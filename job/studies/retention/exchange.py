"""D-exchange: the labels that maximize ln det M, where M = Σ N_b c_b c_bᵀ, from several k-means starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bootstrap.errors import BadInput
from job.studies.retention.axes import SINGULAR_INFORMATION
from job.studies.retention.moments import Floats, Integers
from job.studies.retention.rule import DISTANCES_AT_ONCE, nearest

# The starts compete on this many rows, or more if there are many cells. The winner goes on to all of them.
SEARCH_ROWS = 5_000
SEARCH_ROWS_PER_CELL = 20
KMEANS_ROUNDS = 10
MAX_ROUNDS = 300
# A move must raise det M by more than this share.
LEAST_GAIN = 1e-11


@dataclass(frozen=True)
class Sample:
    points: Floats
    """(n, d), whitened"""
    weights: Floats
    """(n,), positive"""
    cells: int


class Partition:
    def __init__(self, sample: Sample, labels: Integers):
        self.sample, self.labels = sample, labels
        self.mass = np.bincount(labels, sample.weights, sample.cells)
        sums = [np.bincount(labels, sample.weights * column, sample.cells) for column in sample.points.T]
        self.centres: Floats = np.transpose(sums) / np.where(self.mass > 0, self.mass, 1)[:, None]
        values, vectors = np.linalg.eigh((self.centres.T * self.mass) @ self.centres)
        usable = self.mass.all() and values[0] > SINGULAR_INFORMATION * values[-1]
        self.objective = float(np.log(values).sum()) if usable else -np.inf
        self.factor: Floats = vectors / np.sqrt(values) if usable else vectors
        """F with F Fᵀ = M⁻¹"""

    def ratios(self, rows: slice) -> Floats:
        """(rows, K): the factor on det M if a row moves to a cell, and 1 where it may not."""
        points, centres = self.sample.points[rows] @ self.factor, self.centres @ self.factor
        weights, home = self.sample.weights[rows, None], self.labels[rows, None]
        away = points - centres[home[:, 0]]  # u
        squares = np.vecdot(centres, centres)
        vv = points @ (-2 * centres.T) + squares + np.vecdot(points, points)[:, None]
        uv = np.vecdot(away, points)[:, None] - away @ centres.T
        rest = self.mass[home] - weights
        free = rest > 1e-9 * weights
        leave = weights * self.mass[home] / np.where(free, rest, np.inf)  # A
        stay = 1 + leave * np.vecdot(away, away)[:, None]
        ratios: Floats = stay + (leave * uv**2 - stay * vv) * (weights * self.mass / (self.mass + weights))
        np.put_along_axis(ratios, home, 1, axis=1)
        ratios[~free[:, 0]] = 1
        return ratios

    def improved(self) -> "Partition | None":
        """Make every good move at once, or as many of the best as still help together."""
        rows, step = len(self.labels), max(1, DISTANCES_AT_ONCE // self.sample.cells)
        gains, targets = np.empty(rows), np.empty(rows, np.intp)
        for part in (slice(start, start + step) for start in range(0, rows, step)):
            ratios = self.ratios(part)
            targets[part] = ratios.argmax(axis=1)
            gains[part] = np.take_along_axis(ratios, targets[part, None], axis=1)[:, 0] - 1
        movers = np.flatnonzero(gains > LEAST_GAIN)
        movers = movers[np.argsort(-gains[movers], kind="stable")]
        while len(movers):
            labels = self.labels.copy()
            labels[movers] = targets[movers]
            if (moved := Partition(self.sample, labels)).objective > self.objective:
                return moved
            movers = movers[: len(movers) // 2]
        return None


def best_partition(
    sample: Sample, starts: int, generator: Generator, advance: Callable[[int], None]
) -> Partition:
    """The rows must be in random order. `advance` counts `starts` + 1 steps."""
    rows = max(SEARCH_ROWS, SEARCH_ROWS_PER_CELL * sample.cells)
    some = Sample(sample.points[:rows], sample.weights[:rows], sample.cells)
    optima = []
    for _ in range(starts):
        optima.append(_climb(_kmeans(some, generator)))
        advance(1)
    best = max(optima, key=lambda partition: partition.objective)
    if best.objective == -np.inf:
        raise BadInput(
            f"no start gave {sample.cells} cells whose means span the scores",
            advice="Try more starts or another number of cells.",
        )
    rest = nearest(sample.points[rows:] @ best.factor, best.centres @ best.factor)
    best = _climb(Partition(sample, np.concatenate([best.labels, rest])))
    advance(1)
    return best


def _climb(partition: Partition) -> Partition:
    for _ in range(MAX_ROUNDS):
        if partition.objective == -np.inf or (better := partition.improved()) is None:
            break
        partition = better
    return partition


def _kmeans(sample: Sample, generator: Generator) -> Partition:
    """Weighted k-means++, which scipy's does not offer."""
    points, distances, seeds = sample.points, np.ones(len(sample.points)), list[Floats]()
    for _ in range(sample.cells):
        if not (odds := distances * sample.weights).any():
            raise BadInput(
                f"the training rows hold only {len(seeds)} different scores, for {sample.cells} cells",
                advice="Ask for fewer cells.",
            )
        seeds.append(points[generator.choice(len(points), p=odds / odds.sum())])
        to_new = np.square(points - seeds[-1]).sum(axis=1)
        distances = to_new if len(seeds) == 1 else np.minimum(distances, to_new)
    partition = Partition(sample, nearest(points, np.array(seeds)))
    for _ in range(KMEANS_ROUNDS):
        moved = Partition(sample, nearest(points, partition.centres))
        partition = moved if moved.objective > -np.inf else partition
    return partition
