"""The innovation: the mean Jensen–Shannon divergence between signatures and the true answers.

Against a one-hot target it depends only on that target's probability t. With s = ln(t / (1 + t)), it is
ln 2 + (t s − ln(1 + t)) / 2, and its slope is s / 2, up to a constant in each row that no direction sees.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from job.studies.qfcr.machine import ACTIONS, OBSERVERS, STATES
from job.studies.qfcr.plan import Closure
from job.studies.qfcr.signatures import Signatures, Targets


class Tables(NamedTuple):
    """A number for each cell of a soft machine: its logit, its probability or a slope."""

    transitions: Tensor
    """(state, action, next state, lanes)"""
    observers: Tensor
    """(state, observer, answer, lanes)"""


CELLS = 2
"""The axis that runs along a row."""


class Innovation:
    """The objective at one point. `base` and `derivative` are (lanes,)."""

    def __init__(self, logits: Tables, targets: Targets, closure: Closure):
        self.probabilities = Tables(*map(_softmax, logits))
        self._closure = closure
        self._signatures = Signatures(*self.probabilities, targets, longest=closure.derivative[-1])
        self._slopes, sums = zip(*map(_slope_and_sum, self._signatures.hits), strict=True)
        self.base, self.derivative = (
            math.log(2) + sum(sums[length] for length in lengths) * _weight(lengths)
            for lengths in (closure.base, closure.derivative)
        )

    def gradient(self) -> Tables:
        """Of base plus derivative, with respect to the probabilities."""
        parts = (self._closure.base, self._closure.derivative)
        slopes = [
            slope * sum(_weight(lengths) for lengths in parts if length in lengths)
            for length, slope in enumerate(self._slopes)
        ]
        return Tables(*self._signatures.pull_back(slopes))


def _softmax(logits: Tensor) -> Tensor:
    # The plan's limits keep every logit far from overflow.
    weights = logits.exp()
    return weights.div_(weights.sum(CELLS, keepdim=True))


def _slope_and_sum(hits: Tensor) -> tuple[Tensor, Tensor]:
    """s for each t, and each lane's sum of t s − ln(1 + t). It uses up `hits`."""
    lanes = hits.shape[-1]
    shifted = hits + 1
    # One logarithm serves each state's factors: at most 162 of them, each between 1 and 2.
    logarithms = shifted.view(STATES, -1, lanes).prod(1).log_().sum(0)
    slope = torch.div(hits, shifted, out=shifted).log_()
    return slope, hits.mul_(slope).view(-1, lanes).sum(0) - logarithms


def _weight(lengths: range) -> float:
    """The half in the divergence, over the number of its terms."""
    return 0.5 / (STATES * OBSERVERS * sum(int(ACTIONS**length) for length in lengths))
