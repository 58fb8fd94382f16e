"""Compares the source that two bundles hold as git objects, path by path."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from attest.audit.diff.documents import compare_file, first_difference, member, only_in, read_json
from attest.differences import differences
from attest.harness import is_harness
from attest.protocol import parse_protocol
from attest.records import Files
from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.objects import Entry, Objects


@dataclass(frozen=True)
class _Tree:
    entries: Mapping[str, Entry]
    files: Files
    problem: str = ""

    @classmethod
    def read(cls, bundle: Files) -> Self:
        try:
            commit = str(member(read_json(bundle.get(names.START, b""), names.START), "commit"))
            objects = Objects(bundle.get(names.OBJECTS, b""))
            return cls(objects.entries(commit), objects.files(commit))
        except BadInput as error:
            return cls({}, {}, error.problem)


def compare_source(left: Files, right: Files) -> Iterator[str]:
    """The authorization file is left out: it is a custody record, which `report.json` repeats."""
    if all(left.get(name) == right.get(name) for name in (names.OBJECTS, names.START)):
        return
    a, b = _Tree.read(left), _Tree.read(right)
    if a.problem or b.problem:
        yield from _damage("A", a, b)
        yield from _damage("B", b, a)
        return
    paths = {*a.entries, *b.entries} - {names.AUTHORIZATION}
    lone = a.entries.keys() ^ b.entries.keys()
    # Edits come first, and among them the study's own: a new release of the harness can fill the screen.
    for path in sorted(paths, key=lambda path: (path in lone, is_harness(path), path)):
        yield from _compare_path(path, a, b)


def _damage(side: str, tree: _Tree, other: _Tree) -> Iterator[str]:
    if tree.problem:
        words = set(tree.problem.split())
        path = next((path for path, entry in other.entries.items() if entry.id in words), None)
        yield f"{path}: in {side}, {tree.problem}" if path else f"{side} cannot be read: {tree.problem}"


def _compare_path(path: str, a: _Tree, b: _Tree) -> Iterator[str]:
    left, right = a.entries.get(path), b.entries.get(path)
    if left is None or right is None:
        yield only_in(path, left)
        return
    if left.mode != right.mode:
        yield f"{path}: mode {left.mode} != {right.mode}"
    if left.id == right.id:
        return
    if path not in a.files or path not in b.files:
        yield f"{path}: {left.id} != {right.id}"
    elif path == names.PROTOCOL:
        yield from (f"{path}: {line}" for line in _compare_protocol(a.files[path], b.files[path]))
    else:
        yield from compare_file(path, a.files[path], b.files[path])


def _compare_protocol(left: bytes, right: bytes) -> list[str]:
    with suppress(BadInput):
        a, b = (parse_protocol(data).model_dump(mode="json") for data in (left, right))
        if fields := [str(difference) for difference in differences(a, b)]:
            return fields
    return [first_difference(left, right)]
