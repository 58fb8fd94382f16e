"""A test, of the Kleibergen–Paap kind, of the hypothesis that the cells lose one direction entirely."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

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
    return RankTests(statistic, freedom, chdtrc(np.maximum(freedom, 1), statistic))
