"""Draws a machine whose actions generate a permutation group of a given family."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from random import Random
from typing import NamedTuple, TypeVar

from bootstrap.errors import CheckFailed
from job.studies.qfcr.machine import (
    ACTIONS,
    BALANCED,
    IDENTITY,
    OBSERVERS,
    STATES,
    Machine,
    Row,
    as_table,
    behaviours,
    reached_from,
)

MAX_TRIES = 4096
LARGEST_NAMED_GROUP = 1344

Drawn = TypeVar("Drawn")


class Family(NamedTuple):
    name: str
    generators: tuple[str, ...]
    """Each as the images of 0 to 7. With none, any group larger than every named one will do."""


FAMILIES = (
    Family("random-s8", ()),
    Family("affine-f2-3", ("04152637", "01324576", "10325476")),
    Family("dihedral-vertices", ("12345670", "07654321")),
    Family("dihedral-regular", ("12305674", "47650321")),
    Family("quaternion-regular", ("14365072", "27416305")),
    Family("cube-rotations", ("45016723", "20316475", "02461357")),
)


def random_from(*words: str) -> Random:
    return Random(int.from_bytes(hashlib.sha256("\0".join(words).encode()).digest()))


def shuffled(values: Sequence[Drawn], random: Random) -> tuple[Drawn, ...]:
    fresh = list(values)
    random.shuffle(fresh)
    return tuple(fresh)


def draw_machine(family: Family, random: Random) -> Machine:
    """The order of the draws is part of the protocol: it fixes the board of a seed."""
    actions = _first_found(lambda: _try_actions(family, random), f"actions of the family {family.name}")
    old = shuffled(IDENTITY, random)
    relabelled = [tuple(old.index(action[state]) for state in old) for action in actions]
    transitions = shuffled(relabelled, random)
    return _first_found(lambda: _try_observers(transitions, random), "observers that tell all states apart")


def _first_found(attempt: Callable[[], Drawn | None], wanted: str) -> Drawn:
    for _ in range(MAX_TRIES):
        if (found := attempt()) is not None:
            return found
    raise CheckFailed("board", f"{MAX_TRIES} tries gave no {wanted}", advice="Use another seed.")


def _try_actions(family: Family, random: Random) -> list[Row] | None:
    if family.generators:
        members = _members(family)
        actions, order = random.sample(members, ACTIONS), len(members) + 1
    else:
        actions, order = [shuffled(IDENTITY, random) for _ in range(ACTIONS)], LARGEST_NAMED_GROUP + 1
    suitable = (
        len(set(actions)) == ACTIONS
        and len(reached_from(0, actions)) == STATES
        and any(a[b[state]] != b[a[state]] for a, b in combinations(actions, 2) for state in IDENTITY)
        and len(_generate(actions, order)) >= order
    )
    return actions if suitable else None


def _try_observers(transitions: tuple[Row, ...], random: Random) -> Machine | None:
    machine = Machine(transitions, tuple(shuffled(BALANCED, random) for _ in range(OBSERVERS)))
    return machine if behaviours(machine, STATES) == IDENTITY else None


@cache
def _members(family: Family) -> list[Row]:
    """The family's group in order, without the identity."""
    generators = [tuple(map(int, images)) for images in family.generators]
    return sorted(map(tuple, _generate(generators, LARGEST_NAMED_GROUP)))[1:]


def _generate(generators: Sequence[Row], enough: int) -> set[bytes]:
    """The group of `generators`, or `enough` of it."""
    tables = list(map(as_table, generators))
    group = {bytes(IDENTITY)}
    newest = set(group)
    while newest and len(group) < enough:
        newest = {element.translate(table) for element in newest for table in tables} - group
        group |= newest
    return group
