"""The figures of one law at one sample size, from the evidence on its replicates."""

import math
from collections.abc import Mapping

import numpy as np
from pydantic import JsonValue

from job.studies.retention.inference import wald_limits
from job.studies.retention.laws import LAWS, LawName
from job.studies.retention.moments import Floats
from job.studies.retention.population import Population
from job.study import Array


class Tally:
    def __init__(self, law: LawName, n: int, truth: Population, level: float, values: Mapping[str, Array]):
        self.law, self.n, self.truth, self.level = law, n, truth, level
        self.kind = LAWS[law].kind
        self.estimate: Floats = values["estimate"]
        self.standard_error: Floats = values["standard_error"]
        self.error: Floats = self.estimate - truth.retention
        self.replicates = len(self.estimate)
        self.with_empty_cell = int(np.count_nonzero(values["empty_cells"]))
        self.limits = {"Wald": wald_limits(self.estimate, self.standard_error, level)}
        if "lower" in values:
            self.limits["default"] = (values["lower"], values["upper"])

    def hits(self, interval: str) -> int:
        lower, upper = self.limits[interval]
        return int(np.count_nonzero((lower <= self.truth.retention) & (self.truth.retention <= upper)))

    def coverage(self, interval: str) -> float:
        return self.hits(interval) / self.replicates

    def coverage_error(self, interval: str) -> float:
        return math.sqrt(self.coverage(interval) * (1 - self.coverage(interval)) / self.replicates)

    def relative_width(self, interval: str) -> float:
        """The median width, over that of the fixed margin which would have covered at the nominal level."""
        lower, upper = self.limits[interval]
        return _quantile(upper - lower, 0.5) / (2 * _quantile(np.abs(self.error), self.level))

    def half_width_over_estimate(self) -> float | None:
        positive = self.estimate > 0
        half_width = self.limits["Wald"][1] - self.estimate
        return _quantile(half_width[positive] / self.estimate[positive], 0.5) if positive.any() else None

    @property
    def true_error(self) -> float:
        """σ/√n"""
        return self.truth.sigma / math.sqrt(self.n)

    def plug_in_skew(self) -> float | None:
        usable = self.standard_error > 0
        return skew(self.error[usable] / self.standard_error[usable])

    def figures(self) -> dict[str, JsonValue]:
        return {
            "law": self.law,
            "n": self.n,
            "replicates": self.replicates,
            "wald_hits": self.hits("Wald"),
            "robust_hits": self.hits("default") if "default" in self.limits else None,
            "mean_estimate": float(self.estimate.mean()),
            "sd_estimate": float(self.estimate.std()),
            "mean_standard_error": float(self.standard_error.mean()),
        }


def skew(values: Floats) -> float | None:
    if len(values) == 0 or values.std() == 0:
        return None
    standard = (values - values.mean()) / values.std()
    return float(np.mean(standard * standard * standard))


def _quantile(values: Floats, share: float) -> float:
    # np.quantile would import numpy.ma in the middle of a run.
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))
