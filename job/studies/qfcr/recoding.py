"""A world's relabelling, under which every run is repeated."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from job.studies.qfcr.families import random_from, shuffled
from job.studies.qfcr.machine import ACTIONS, ANSWERS, OBSERVERS, STATES, Fault, Machine, Row
from job.study import Array


class Recoding(NamedTuple):
    """Four permutations, each from the old label to the new."""

    states: Row
    actions: Row
    observers: Row
    answers: Row

    @classmethod
    def of_world(cls, world_id: str) -> Self:
        """None of its four parts is the identity."""
        random = random_from(f"acso-v2-recoding:{world_id}")
        parts = [(shuffled(same, random), same) for same in UNCHANGED]
        return cls(*(part[1:] + part[:1] if part == same else part for part, same in parts))

    def machine(self, machine: Machine) -> Machine:
        return Machine(
            self._table(machine.transitions, self.actions, self.states),
            self._table(machine.observations, self.observers, self.answers),
        )

    def fault(self, fault: Fault) -> Fault:
        return Fault(self.actions[fault.action], self.states[fault.state], self.states[fault.wrong])

    def restore(self, transitions: Array, observations: Array) -> None:
        """Give recoded tables, (..., action or observer, state), their old labels in place."""
        for tables, rows, values in (
            (transitions, self.actions, self.states),
            (observations, self.observers, self.answers),
        ):
            tables[...] = np.take(inverse(values), tables.take(rows, -2).take(self.states, -1))

    def _table(self, table: Sequence[Row], rows: Row, values: Row) -> tuple[Row, ...]:
        states = inverse(self.states)
        return tuple(tuple(values[table[row][state]] for state in states) for row in inverse(rows))


UNCHANGED = Recoding(*(tuple(range(size)) for size in (STATES, ACTIONS, OBSERVERS, ANSWERS)))


def inverse(permutation: Row) -> Row:
    return tuple(map(permutation.index, range(len(permutation))))
