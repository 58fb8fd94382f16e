"""Writes a machine as text under opaque keys, with one cell of each row left out, and reads it back.

A rendering is a list of records: a header, the keys of the states, actions and observers, and then the
cells in any order. docs/fault-recovery.md has the syntax.
"""

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from bootstrap.errors import BadInput
from job.studies.qfcr.machine import ACTIONS, BALANCED, IDENTITY, OBSERVERS, STATES, Machine, Row

VERSION = "1"
MAX_LENGTH = 16_384
KEYS = STATES + ACTIONS + OBSERVERS

FIELDS = {
    "world": ("version", "id", "split", "family"),
    "state": ("key",),
    "action": ("key",),
    "observer": ("key",),
    "move": ("action", "from", "to"),
    "see": ("observer", "state", "answer"),
}
_KEY = re.compile(r"0x[0-9a-f]{1,16}|[1-9][0-9]{0,19}")
_ANSWER = {str(answer): answer for answer in BALANCED}

Records = dict[str, list[list[str]]]


class Style(NamedTuple):
    bracketed: bool
    named: bool
    decimal: bool


class Described(NamedTuple):
    """What a rendering says."""

    id: str
    split: str
    family: str
    machine: Machine


def draw_keys(random: Random) -> list[int]:
    keys: list[int] = []
    while len(keys) < KEYS:
        if (key := random.getrandbits(64)) and key not in keys:
            keys.append(key)
    return keys


def render(world: Described, keys: Sequence[int], style: Style, random: Random) -> str:
    names = list(map(str if style.decimal else hex, keys))
    states, actions, observers = names[:STATES], names[STATES:-OBSERVERS], names[-OBSERVERS:]
    cells = []
    for kind, owners, rows, values in (
        ("move", actions, world.machine.transitions, states),
        ("see", observers, world.machine.observations, list(_ANSWER)),
    ):
        for owner, row in zip(owners, rows, strict=True):
            hidden = random.randrange(STATES)
            cells += [(kind, owner, states[at], values[row[at]]) for at in IDENTITY if at != hidden]
    random.shuffle(cells)
    records = [
        ("world", VERSION, world.id, world.split, world.family),
        *(("state", key) for key in states),
        *(("action", key) for key in actions),
        *(("observer", key) for key in observers),
        *cells,
    ]
    frame = "({})" if style.bracketed else "{}\n"
    templates = {
        kind: frame.format(" ".join([kind, *(f"{field}=%s" if style.named else "%s" for field in fields)]))
        for kind, fields in FIELDS.items()
    }
    return "".join([templates[record[0]] % record[1:] for record in records])


def parse(text: str) -> Described:
    """Read a rendering of any style, and restore its missing cells."""
    records = _read_records(text)
    if len(records["world"]) != 1:
        raise _unreadable(f"it needs 1 world record, and has {len(records['world'])}")
    version, world_id, split, family = records["world"][0]
    if version != VERSION:
        raise _unreadable(f"its version is {version!r}, not {VERSION}")
    states = _declared(records, "state", STATES)
    actions = _declared(records, "action", ACTIONS)
    observers = _declared(records, "observer", OBSERVERS)
    if len({int(key, 0) for key in (*states, *actions, *observers)}) != KEYS:
        raise _unreadable("a key names two things")
    transitions = _read_rows(records["move"], actions, states, states, IDENTITY)
    observations = _read_rows(records["see"], observers, states, _ANSWER, BALANCED)
    return Described(world_id, split, family, Machine(transitions, observations))


def _read_records(text: str) -> Records:
    if len(text) > MAX_LENGTH:
        raise _unreadable(f"it is longer than {MAX_LENGTH} characters")
    lines = text[1:-1].split(")(") if text.startswith("(") and text.endswith(")") else text.splitlines()
    records: Records = {kind: [] for kind in FIELDS}
    for line in lines:
        kind, *values = line.replace("=", " ").split(" ")
        fields = FIELDS.get(kind, ())
        if tuple(values[::2]) == fields:
            values = values[1::2]
        if not fields or len(values) != len(fields):
            raise _unreadable(f"{line[:80]!r} is not a record")
        records[kind].append(values)
    return records


def _declared(records: Records, kind: str, count: int) -> dict[str, int]:
    """The number of each key, in the order of declaration."""
    keys = [key for (key,) in records[kind]]
    if len(keys) != count:
        raise _unreadable(f"it needs {count} {kind} records, and has {len(keys)}")
    for key in keys:
        if not (_KEY.fullmatch(key) and 0 < int(key, 0) < 2**64):
            raise _unreadable(f"{key[:80]!r} is not a non-zero 64-bit key")
    return {key: number for number, key in enumerate(keys)}


def _read_rows(
    cells: list[list[str]], owners: dict[str, int], states: dict[str, int], values: dict[str, int], law: Row
) -> tuple[Row, ...]:
    """Each whole row is a shuffle of `law`, so the one value that it lacks belongs in its one empty cell."""
    given: list[dict[int, int]] = [{} for _ in owners]
    for owner, state, value in cells:
        if owner not in owners or state not in states or value not in values:
            raise _unreadable(
                f"the cell {[owner[:24], state[:24], value[:24]]} has an undeclared key or answer"
            )
        if states[state] in given[owners[owner]]:
            raise _unreadable(f"the cell of {owner} at {state} is repeated")
        given[owners[owner]][states[state]] = values[value]
    rows = []
    for owner, known in zip(owners, given, strict=True):
        if len(known) != STATES - 1:
            raise _unreadable(f"the row of {owner} needs {STATES - 1} cells, and has {len(known)}")
        lacking = sum(law) - sum(known.values())
        rows.append(tuple([known.get(state, lacking) for state in IDENTITY]))
        if tuple(sorted(rows[-1])) != law:
            raise _unreadable(f"the row of {owner} uses a value too often")
    return tuple(rows)


def _unreadable(cause: str) -> BadInput:
    return BadInput(f"a rendering cannot be read: {cause}", advice="Use the text just as it was rendered.")
