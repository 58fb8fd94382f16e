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
from job.studies.qfcr.signatures import Signatures
from job.studies.qfcr.targets import find_targets

CELLS = 2
"""The axis of `Tables` that runs along a row."""


class Tables(NamedTuple):
    """A logit, probability or slope for each cell. Cases come last, since torch is slow along short rows."""

    transitions: Tensor
    """(state, action, next state, case)"""
    observers: Tensor
    """(state, observer, answer, case)"""


class Point(NamedTuple):
    """Soft machines, and the objective there. The innovations are (case,)."""

    logits: Tables
    probabilities: Tables
    base: Tensor
    derivative: Tensor
    gradient: Tables | None
    """Of base plus derivative, in the probabilities."""


class Objective:
    def __init__(self, transitions: Tensor, observations: Tensor, closure: Closure):
        """The true machines are (state, action, case) and (state, observer, case)."""
        longest = closure.derivative[-1]
        self._targets = find_targets(transitions.movedim(-1, 0), observations.movedim(-1, 0), longest)
        lengths = [length for length in range(longest + 1) for _ in range(ACTIONS**length * OBSERVERS)]
        counted = [[length in part for length in lengths] for part in (closure.base, closure.derivative)]
        # (base or derivative, word × observer): the divergence's half, over the number of terms in the mean.
        self._weights = torch.tensor(counted, dtype=torch.float64)
        self._weights /= 2 * STATES * self._weights.sum(1, keepdim=True)

    def at(self, logits: Tables, *, with_gradient: bool = True) -> Point:
        moves, answers = probabilities = Tables(*map(_softmax, logits))
        signatures = Signatures(
            _cases_first(moves, STATES * ACTIONS), _cases_first(answers, STATES), self._targets
        )
        shifted = signatures.hits + 1
        logarithms = shifted.prod(1).log_()  # one logarithm serves all eight states
        slopes = torch.div(signatures.hits, shifted, out=shifted).log_()
        terms = signatures.hits.mul_(slopes).sum(1).sub_(logarithms)
        base, derivative = math.log(2) + (terms * self._weights[:, None]).sum(2)
        if not with_gradient:
            return Point(logits, probabilities, base, derivative, None)
        d_moves, d_answers = signatures.pull_back(slopes.mul_(self._weights.sum(0)))
        gradient = Tables(_cases_last(d_moves, moves), _cases_last(d_answers, answers))
        return Point(logits, probabilities, base, derivative, gradient)


def _softmax(logits: Tensor) -> Tensor:
    """The plan's limits keep every logit far from overflow."""
    weights = logits.exp()
    return weights.div_(weights.sum(CELLS, keepdim=True))


def _cases_first(table: Tensor, rows: int) -> Tensor:
    return table.view(rows, -1, table.shape[-1]).movedim(-1, 0).contiguous()


def _cases_last(matrices: Tensor, like: Tensor) -> Tensor:
    return matrices.movedim(0, -1).contiguous().view_as(like)
