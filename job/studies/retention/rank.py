"""A test, of the Kleibergen–Paap kind, of the hypothesis that the cells lose one direction entirely."""

import math
from dataclasses import dataclass

import numpy as np

from job.studies.retention.moments import Floats, Integers

# A cell with less than this share of the weakest axis's squares holds only rounding there.
SILENT = 1e-24


@dataclass(frozen=True)
class RankTests:
    """(R,) arrays."""

    statistic: Floats
    degrees_of_freedom: Integers
    p_value: Floats


def rank_tests(sums: Floats, spread: Floats) -> RankTests:
    """From (R, d, K) cell sums on the axes, weakest first, and (R, K) sums ω of (w y_1)²."""
    _, d, cells = sums.shape
    heard = spread > SILENT * spread.sum(axis=1, keepdims=True)
    freedom = np.maximum(heard.sum(axis=1) - d + 1, 0)
    statistic = np.zeros(len(sums))
    if cells >= d:
        scale = np.divide(1, np.sqrt(spread), out=np.zeros_like(spread), where=heard)
        # With the weakest axis last, R's corner is the length of its residual on the others.
        triangle = np.asarray(np.linalg.qr((sums[:, ::-1] * scale[:, None]).mT, mode="r"))
        statistic = np.where(freedom > 0, triangle[:, -1, -1] ** 2, 0.0)
    return RankTests(statistic, freedom, chi_square_tail(statistic, np.maximum(freedom, 1)))


def chi_square_tail(statistic: Floats, freedom: Integers) -> Floats:
    """The finite sum for whole degrees of freedom. Importing scipy's would add a tenth to a study's time."""
    tail = np.empty_like(statistic)
    for k in set(freedom.tolist()):
        half = np.maximum(statistic[freedom == k, None] / 2, np.finfo(float).tiny)
        powers = np.arange(k % 2 / 2, k / 2)
        terms = np.exp(powers * np.log(half) - half - [math.lgamma(power + 1) for power in powers])
        rest = [math.erfc(math.sqrt(x)) for x in half[:, 0].tolist()] if k % 2 else 0
        tail[freedom == k] = np.minimum(terms.sum(axis=1) + rest, 1)
    return tail
