"""A machine of 8 states, 3 actions and 2 observers: its behaviour, its canonical form and its deep faults."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

STATES, ACTIONS, OBSERVERS, ANSWERS = 8, 3, 2, 4
FAULT_DEPTH = 3

Row = tuple[int, ...]

# Every action is a shuffle of the first row, and every observer of the second.
IDENTITY: Row = tuple(range(STATES))
BALANCED: Row = (0, 0, 1, 1, 2, 2, 3, 3)


class Machine(NamedTuple):
    transitions: tuple[Row, ...]
    """[action][state] is the next state."""
    observations: tuple[Row, ...]
    """[observer][state] is the answer."""


class Fault(NamedTuple):
    """`action` leads from `state` to `wrong`, where it should not."""

    action: int
    state: int
    wrong: int


def reached_from(root: int, transitions: Sequence[Row]) -> list[int]:
    """The states that `root` reaches, breadth first."""
    order = [root]
    for state in order:
        for action in transitions:
            if action[state] not in order:
                order.append(action[state])
    return order


def behaviours(machine: Machine, depth: int) -> Row:
    """A number for each state. Two states share it if no word of at most `depth` actions tells them apart."""
    classes = _by_first_appearance(list(zip(*machine.observations, strict=True)))
    for _ in range(depth):
        if max(classes) == STATES - 1:
            break
        successors = ([classes[state] for state in action] for action in machine.transitions)
        classes = _by_first_appearance(list(zip(classes, *successors, strict=True)))
    return classes


def deep_faults(machine: Machine) -> tuple[Fault, ...]:
    """The wrong destinations that look right at once, but not within three more actions."""
    at_once, later = behaviours(machine, 0), behaviours(machine, FAULT_DEPTH)
    return tuple(
        Fault(action, state, wrong)
        for action, row in enumerate(machine.transitions)
        for state, correct in enumerate(row)
        for wrong in IDENTITY
        if at_once[wrong] == at_once[correct] and later[wrong] != later[correct]
    )


def canonical_form(machine: Machine) -> str:
    """A text that two machines share exactly if one is a relabelling of the other."""
    orders = [
        (actions, bytes(reached_from(root, actions)))
        for actions in permutations(machine.transitions)
        for root in IDENTITY
    ]
    observers = list(map(as_table, machine.observations))
    candidates = [
        (_renumbered(order.translate(first) + order.translate(second)), actions, order)
        for actions, order in orders
        for first, second in permutations(observers)
    ]
    # Every label is one digit, so the least text has the least answers, and then the least transitions.
    least = min(answers for answers, _, _ in candidates)
    transitions = min(
        [[order.index(action[state]) for state in order] for action in actions]
        for answers, actions, order in candidates
        if answers == least
    )
    observations = [list(least[:STATES]), list(least[STATES:])]
    return f'{{"observations":{observations},"transitions":{transitions}}}'.replace(" ", "")


def as_table(row: Row) -> bytes:
    """With this, `bytes.translate` looks up many states at once."""
    return bytes.maketrans(bytes(IDENTITY), bytes(row))


def _renumbered(answers: bytes) -> bytes:
    """`answers` holds every answer. They are numbered by first appearance."""
    return answers.translate(bytes.maketrans(bytes(dict.fromkeys(answers)), bytes(range(ANSWERS))))


def _by_first_appearance(values: Sequence[object]) -> Row:
    numbers: dict[object, int] = {}
    return tuple([numbers.setdefault(value, len(numbers)) for value in values])
