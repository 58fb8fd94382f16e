"""Names the fields in which two JSON values differ."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest

from pydantic import JsonValue

MAX_SHOWN = 80
# Each member holds a copy of its parent's path, so a stranger's long key must not be copied whole.
MAX_PATH = 300


class Absent(Enum):
    """Stands for the side that lacks a field, which is not the same as null."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass(frozen=True)
class Difference:
    path: str
    left: JsonValue | Absent
    right: JsonValue | Absent

    def __str__(self) -> str:
        return f"{self.path or 'top level'}: {_short(self.left)} != {_short(self.right)}"


def differences(a: JsonValue, b: JsonValue) -> Iterator[Difference]:
    """Each innermost field that differs, in the order of the documents."""
    # A stack, because a stranger's document may nest deeper than Python recurses.
    pending = [Difference("", a, b)]
    while pending:
        pair = pending.pop()
        if (members := _members(pair)) is not None:
            pending.extend(reversed(members))
        elif pair.left != pair.right or isinstance(pair.left, bool) != isinstance(pair.right, bool):
            yield pair


def _members(pair: Difference) -> list[Difference] | None:
    path, left, right = pair.path, pair.left, pair.right
    if isinstance(left, dict) and isinstance(right, dict):
        return [
            Difference(_member_path(path, key), left.get(key, ABSENT), right.get(key, ABSENT))
            for key in left | right
        ]
    if isinstance(left, list) and isinstance(right, list):
        items = zip_longest(left, right, fillvalue=ABSENT)
        return [Difference(_clipped(f"{path}[{index}]", MAX_PATH), *item) for index, item in enumerate(items)]
    return None


def _member_path(path: str, key: str) -> str:
    if not key.isidentifier():
        return _clipped(f"{path}[{json.dumps(key)}]", MAX_PATH)
    return _clipped(f"{path}.{key}" if path else key, MAX_PATH)


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _short(value: JsonValue | Absent) -> str:
    if value is ABSENT:
        return "(absent)"
    if isinstance(value, dict | list):
        return f"({'an object' if isinstance(value, dict) else 'a list'} of {len(value)})"
    return _clipped(json.dumps(value), MAX_SHOWN)
