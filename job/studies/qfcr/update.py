"""One cycle of an arm: every row of logits moves against its direction by the arm's step."""

import torch
from torch import Tensor

from job.studies.qfcr.objective import CELLS, Point, Tables
from job.studies.qfcr.plan import Arm


def advance(arm: Arm, point: Point) -> Tables:
    assert point.gradient is not None
    tables = zip(point.logits, point.probabilities, point.gradient, strict=True)
    return Tables(*(_move(logits, direction(arm, p, d), arm.step) for logits, p, d in tables))


def direction(arm: Arm, p: Tensor, d: Tensor) -> Tensor:
    """With d the gradient in p, that in the logits is g = p (d − p·d). So g/p is d plus a row constant."""
    if arm.direction == "Euclidean":
        return (d - (p * d).sum(CELLS, keepdim=True)).mul_(p)
    return d - d.mean(CELLS, keepdim=True)


def _move(logits: Tensor, heading: Tensor, step: float) -> Tensor:
    """Each row's largest change is exactly `step`, but a row with no heading stays."""
    largest = heading.abs().amax(CELLS, keepdim=True).clamp_min_(torch.finfo(torch.float64).tiny)
    return heading.div_(largest).mul_(-step).add_(logits)
