"""Faulty machines as tensors: their first logits, and what is recorded of them at each cycle."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from job.studies.qfcr.machine import ANSWERS, STATES, Fault, Machine
from job.studies.qfcr.objective import CELLS, Point, Tables


class Case(NamedTuple):
    machine: Machine
    fault: Fault
    margin: float


class Snapshot(NamedTuple):
    """One cycle of one arm. Each tensor is (case,), but for the two hardened tables."""

    base: Tensor
    derivative: Tensor
    total: Tensor
    gap: Tensor
    exact: Tensor
    row: Tensor
    ties: Tensor
    transitions: Tensor
    """(action, state, case)"""
    observations: Tensor
    """(observer, state, case)"""


class Batch:
    def __init__(self, cases: Sequence[Case]):
        machines, faults, margins = zip(*cases, strict=True)
        self.transitions = _reversed_axes([machine.transitions for machine in machines])
        """(state, action, case)"""
        self.observations = _reversed_axes([machine.observations for machine in machines])
        """(state, observer, case)"""
        action, state, wrong = _reversed_axes(faults)
        case = torch.arange(len(cases))
        self._faulty_row = (state, action, case)
        self._correct_cell = (state, action, self.transitions[self._faulty_row], case)
        self._wrong_cell = (state, action, wrong, case)
        self._margins = torch.tensor(margins, dtype=torch.float64)

    def faulty_logits(self) -> Tables:
        transitions, observers = (
            torch.where(truth.unsqueeze(CELLS) == torch.arange(width)[:, None], self._margins, -self._margins)
            for truth, width in ((self.transitions, STATES), (self.observations, ANSWERS))
        )
        transitions[self._correct_cell] = -self._margins
        transitions[self._wrong_cell] = self._margins
        return Tables(transitions, observers)

    def snapshot(self, point: Point) -> Snapshot:
        (transitions, tied_moves), (observations, tied_answers) = map(_harden, point.logits)
        right_moves = (transitions == self.transitions) & ~tied_moves
        right_answers = (observations == self.observations) & ~tied_answers
        return Snapshot(
            base=point.base,
            derivative=point.derivative,
            total=point.base + point.derivative,
            gap=point.logits.transitions[self._correct_cell] - point.logits.transitions[self._wrong_cell],
            exact=torch.cat([right_moves, right_answers], 1).all((0, 1)),
            row=right_moves[self._faulty_row],
            ties=torch.cat([tied_moves, tied_answers], 1).sum((0, 1), dtype=torch.uint8),
            transitions=transitions.byte().transpose(0, 1),
            observations=observations.byte().transpose(0, 1),
        )


def _harden(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's first largest cell, and whether another ties with it. `argmax` is several times slower."""
    width = logits.shape[CELLS]
    below = (logits.amax(CELLS, keepdim=True) - logits).sign_()  # 0 at a largest cell, and 1 elsewhere
    tied = below.sum(CELLS) < width - 1
    cells = torch.arange(width, dtype=torch.float64)[:, None]
    return torch.add(cells, below, alpha=width, out=below).amin(CELLS).long(), tied


def _reversed_axes(values: Sequence[object]) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.int64).T.copy())
