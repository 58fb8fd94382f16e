"""Runs every arm on a batch of faulty machines, and records each cycle."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from job.studies.qfcr.lanes import VECTOR_LANES
from job.studies.qfcr.machine import ANSWERS, STATES, Fault, Machine
from job.studies.qfcr.objective import CELLS, Innovation, Tables
from job.studies.qfcr.plan import Arm
from job.studies.qfcr.signatures import Targets
from job.study import Array


class Case(NamedTuple):
    machine: Machine
    fault: Fault
    margin: float


class Snapshot(NamedTuple):
    """One cycle of one arm. Each tensor is (lanes,), but for the two hardened tables."""

    base: Tensor
    derivative: Tensor
    total: Tensor
    gap: Tensor
    exact: Tensor
    row: Tensor
    ties: Tensor
    transitions: Tensor
    """(action, state, lanes)"""
    observations: Tensor
    """(observer, state, lanes)"""


class Batch:
    """The cases as tensors, one in each lane."""

    def __init__(self, cases: Sequence[Case]):
        machines, faults, margins = zip(*cases, strict=True)
        self.transitions = _lanes_last([machine.transitions for machine in machines])
        self.observations = _lanes_last([machine.observations for machine in machines])
        self.targets = Targets(self.transitions, self.observations)
        action, state, wrong = _lanes_last(faults)
        lane = torch.arange(len(cases))
        self._faulty_row = (state, action, lane)
        self._correct_cell = (state, action, self.transitions[self._faulty_row], lane)
        self._wrong_cell = (state, action, wrong, lane)
        self._margins = torch.tensor(margins, dtype=torch.float64)

    def faulty_logits(self) -> Tables:
        transitions, observers = (
            torch.where(truth.unsqueeze(CELLS) == torch.arange(width)[:, None], self._margins, -self._margins)
            for truth, width in ((self.transitions, STATES), (self.observations, ANSWERS))
        )
        transitions[self._correct_cell] = -self._margins
        transitions[self._wrong_cell] = self._margins
        return Tables(transitions, observers)

    def snapshot(self, logits: Tables, innovation: Innovation) -> Snapshot:
        (transitions, tied_moves), (observations, tied_answers) = map(harden, logits)
        right_moves = (transitions == self.transitions) & ~tied_moves
        right_answers = (observations == self.observations) & ~tied_answers
        return Snapshot(
            base=innovation.base,
            derivative=innovation.derivative,
            total=innovation.base + innovation.derivative,
            gap=logits.transitions[self._correct_cell] - logits.transitions[self._wrong_cell],
            exact=right_moves.all((0, 1)) & right_answers.all((0, 1)),
            row=right_moves[self._faulty_row],
            ties=tied_moves.sum((0, 1), dtype=torch.uint8) + tied_answers.sum((0, 1), dtype=torch.uint8),
            transitions=transitions.transpose(0, 1),
            observations=observations.transpose(0, 1),
        )


@torch.inference_mode()
def run_arms(cases: Sequence[Case], arms: Sequence[Arm], cycles: int) -> dict[str, Array]:
    """Each field of `Snapshot`, as (case, arm, cycle, ...). A case's bits depend on that case alone."""
    batch = Batch([*cases, *[cases[-1]] * (-len(cases) % VECTOR_LANES)])
    logits = batch.faulty_logits()
    starts = {
        closure: Innovation(logits, batch.targets, closure) for closure in {arm.closure for arm in arms}
    }
    firsts = {
        closure: (batch.snapshot(logits, start), start.probabilities, start.gradient())
        for closure, start in starts.items()
    }
    del starts
    snapshots = [
        snapshot for arm in arms for snapshot in _retract(batch, arm, cycles, logits, *firsts[arm.closure])
    ]
    return {
        name: torch.stack(values).unflatten(0, (len(arms), -1)).movedim(-1, 0)[: len(cases)].numpy()
        for name, values in zip(Snapshot._fields, zip(*snapshots, strict=True), strict=True)
    }


def _retract(
    batch: Batch,
    arm: Arm,
    cycles: int,
    logits: Tables,
    first: Snapshot,
    probabilities: Tables,
    gradient: Tables,
) -> Iterator[Snapshot]:
    yield first
    for cycle in range(1, cycles + 1):
        logits = Tables(*(step(arm, *table) for table in zip(logits, probabilities, gradient, strict=True)))
        innovation = Innovation(logits, batch.targets, arm.closure)
        yield batch.snapshot(logits, innovation)
        if cycle < cycles:
            probabilities, gradient = innovation.probabilities, innovation.gradient()


def direction(arm: Arm, probabilities: Tensor, gradient: Tensor) -> Tensor:
    """With d the gradient in p, that in the logits is g = p (d − p·d). So g/p is d plus a constant."""
    if arm.direction == "Euclidean":
        return probabilities * (gradient - (probabilities * gradient).sum(CELLS, keepdim=True))
    return gradient - gradient.mean(CELLS, keepdim=True)


def step(arm: Arm, logits: Tensor, probabilities: Tensor, gradient: Tensor) -> Tensor:
    """Move each row by the arm's step in its largest cell. A row with no direction stays."""
    heading = direction(arm, probabilities, gradient)
    largest = heading.abs().amax(CELLS, keepdim=True).clamp_min_(torch.finfo(torch.float64).tiny)
    return logits - heading.div_(largest).mul_(arm.step)


def harden(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's lowest largest cell, and whether another ties with it. `argmax` is several times slower."""
    width = logits.shape[CELLS]
    is_largest = (logits == logits.amax(CELLS, keepdim=True)).view(torch.uint8)
    from_the_end = torch.arange(width, 0, -1, dtype=torch.uint8)[:, None]
    return width - (is_largest * from_the_end).amax(CELLS), is_largest.sum(CELLS, dtype=torch.uint8) > 1


def _lanes_last(values: Sequence[object]) -> Tensor:
    """Reverses the axes: (case, action, state) becomes (state, action, lanes)."""
    return torch.from_numpy(np.array(values, dtype=np.int64).T.copy())
