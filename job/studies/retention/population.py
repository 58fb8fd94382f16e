"""A law's true retention: the estimator itself, on quadrature nodes weighted by their probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from job.studies.retention.laws import Law
from job.studies.retention.moments import Moments
from job.studies.retention.plugin import PlugIn

# The quadrature is good to about this, so a smaller σ is 0.
RESOLUTION = 1e-12


@dataclass(frozen=True)
class Population:
    scores: int
    rank: int
    cell_probabilities: list[float]
    retention: float
    sigma: float
    """The standard deviation of the influence function"""
    fourth_moment: float
    """E|S|⁴"""


def population(law: Law) -> Population:
    nodes, weights = law.quadrature()
    block = replace(law.observe(nodes), weights=weights)
    scores = len(block.scores)
    moments = Moments.empty(scores, law.cells)
    moments.add(block)
    plug_in = PlugIn(moments)
    gain, _ = plug_in.effects(block, delete=False)
    sigma = float(plug_in.estimate[0] / scores * np.sqrt(np.sum(gain**2 / weights)))
    return Population(
        scores=scores,
        rank=scores - int(plug_in.axes.nullity[0]),
        cell_probabilities=moments.mass[:, 0].tolist(),
        retention=float(plug_in.estimate[0]),
        sigma=sigma if sigma > RESOLUTION else 0.0,
        fourth_moment=float(np.sum(weights * np.sum(block.scores**2, axis=0) ** 2)),
    )
