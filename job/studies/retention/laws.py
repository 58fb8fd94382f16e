"""The seven laws of the coverage study: how each is drawn, scored, binned and integrated."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.random import Generator

from job.studies.retention.moments import Block, Floats

LawName = Literal["hermite2", "hermite3", "singular2", "singular3", "mixture", "fitted", "arc"]
Kind = Literal["regular", "singular", "zero variance"]

NODES_PER_PIECE = 24


@dataclass(frozen=True)
class Law(ABC):
    code: int
    """Picks the law's random stream"""
    kind: Kind

    @property
    @abstractmethod
    def cells(self) -> int: ...

    @abstractmethod
    def draw(self, generator: Generator, samples: int, n: int) -> Floats:
        """(variates, R, n). Samples use the stream in turn, so batches of any size draw the same rows."""

    @abstractmethod
    def observe(self, variates: Floats) -> Block:
        """The scores and cells of some rows."""

    @abstractmethod
    def quadrature(self) -> tuple[Floats, Floats]:
        """(variates, 1, n) nodes and their (1, n) probabilities."""


@dataclass(frozen=True)
class OnLine(Law):
    """A law of one real x, whose cells are intervals."""

    cuts: tuple[float, ...]

    @property
    def cells(self) -> int:
        return len(self.cuts) + 1

    def _bin(self, x: Floats, scores: Floats) -> Block:
        cells = np.zeros(x.shape, np.int8)
        for cut in self.cuts:
            cells += (x >= cut).view(np.int8)
        return Block(scores, cells)

    def _nodes(self, reach: int) -> tuple[Floats, Floats]:
        """Gauss–Legendre nodes on short pieces, none of which crosses a cut."""
        return _gauss_legendre(np.array(sorted({*range(-reach, reach + 1), *self.cuts}), float))


@dataclass(frozen=True)
class Hermite(OnLine):
    """Standard normal x, scored by its first Hermite polynomials."""

    degree: Literal[2, 3]
    labels: tuple[int, ...] = ()
    """The intervals' cells, if they are not in order"""

    def draw(self, generator: Generator, samples: int, n: int) -> Floats:
        return generator.standard_normal((1, samples, n))

    def observe(self, variates: Floats) -> Block:
        scores = np.empty((self.degree, *variates.shape[1:]))
        scores[0] = variates[0]
        x = scores[0]
        np.square(x, out=scores[1])
        if self.degree == 3:
            np.multiply(scores[1] - 3, x, out=scores[2])
        scores[1] -= 1
        block = self._bin(x, scores)
        return Block(scores, np.array(self.labels, np.int8).take(block.cells)) if self.labels else block

    def quadrature(self) -> tuple[Floats, Floats]:
        x, weights = self._nodes(14)
        return x[None], weights * _normal_density(x, 0, 1)


@dataclass(frozen=True)
class Mixture(OnLine):
    """Three normal components. The parameters are the first two fractions, so the scores are bounded."""

    MEANS = (-1.5, 1.0, 0.0)
    DEVIATIONS = (0.8, 0.6, 2.5)
    FRACTIONS = (0.35, 0.25, 0.40)

    def draw(self, generator: Generator, samples: int, n: int) -> Floats:
        variates = np.empty((2, samples, n))
        for uniform, normal in variates.swapaxes(0, 1):
            generator.random(out=uniform)
            generator.standard_normal(out=normal)
        component = (variates[0] >= 0.35).astype(np.intp) + (variates[0] >= 0.60)
        x: Floats = np.take(self.MEANS, component) + np.take(self.DEVIATIONS, component) * variates[1:]
        return x

    def observe(self, variates: Floats) -> Block:
        parts, density = self._densities(variates[0])
        return self._bin(variates[0], np.array([(part - parts[2]) / density for part in parts[:2]]))

    def quadrature(self) -> tuple[Floats, Floats]:
        x, weights = self._nodes(25)
        return x[None], weights * self._densities(x)[1]

    def _densities(self, x: Floats) -> tuple[list[Floats], Floats]:
        parts = [_normal_density(x, *shape) for shape in zip(self.MEANS, self.DEVIATIONS, strict=True)]
        first, second, third = (share * part for share, part in zip(self.FRACTIONS, parts, strict=True))
        return parts, first + second + third


@dataclass(frozen=True)
class Arc(Law):
    """Each cell is uniform on an arc of the circle where ψ = 0. The four differ by quarter turns."""

    # The root of sin α / α = 4/5.
    HALF_ANGLE = 1.131102585651283

    @property
    def cells(self) -> int:
        return 4

    def draw(self, generator: Generator, samples: int, n: int) -> Floats:
        variates = np.empty((2, samples, n))
        for turns, uniform in variates.swapaxes(0, 1):
            turns[:] = generator.integers(0, 4, size=n)
            generator.random(out=uniform)
        return variates

    def observe(self, variates: Floats) -> Block:
        turns = variates[0].astype(np.intp)
        # The angle is measured from π. It stays within a right angle, so its cosine is positive.
        sine = np.sin(self.HALF_ANGLE * (2 * variates[1] - 1))
        along, across = (25 - 20 * np.sqrt(1 - sine**2)) / 3, -20 / 3 * sine
        real, imaginary = np.array([[1.0, 0, -1, 0], [0, 1, 0, -1]]).take(turns, axis=1)
        return Block(np.array([real * along - imaginary * across, imaginary * along + real * across]), turns)

    def quadrature(self) -> tuple[Floats, Floats]:
        turns_and_fractions, weights = _gauss_legendre(np.arange(5.0))
        return np.array(np.divmod(turns_and_fractions, 1)), weights / 4


def _normal_density(x: Floats, mean: float, deviation: float) -> Floats:
    exponent = np.square(x - mean)
    exponent *= -0.5 / deviation**2
    exponent -= math.log(deviation * math.sqrt(math.tau))
    density: Floats = np.exp(exponent, out=exponent)
    return density


def _gauss_legendre(edges: Floats) -> tuple[Floats, Floats]:
    nodes, weights = leggauss(NODES_PER_PIECE)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (nodes + 1)).reshape(1, -1), (halves * weights).reshape(1, -1)


FITTED_CUTS = (-1.391812018207487, 0.013803958605628417, 1.3752913307035324)

LAWS: dict[LawName, Law] = {
    "hermite2": Hermite(1, "regular", (-1, 0, 1), degree=2),
    "hermite3": Hermite(2, "regular", (-1.5, -0.5, 0.5, 1.5), degree=3),
    "singular2": Hermite(3, "singular", (0,), degree=2),
    "singular3": Hermite(4, "singular", (-0.6, 0.6), degree=3),
    "mixture": Mixture(5, "regular", (-2, -0.5, 1)),
    "fitted": Hermite(6, "regular", FITTED_CUTS, degree=2, labels=(3, 0, 2, 1)),
    "arc": Arc(7, "zero variance"),
}
