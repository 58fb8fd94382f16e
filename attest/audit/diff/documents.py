"""Compares two files: by field if both are JSON, and otherwise by the first line or byte that differs."""

from collections.abc import Iterator

from pydantic import JsonValue

from attest.bundle.files import MAX_JSON_BYTES
from attest.differences import differences
from attest.records import Files, parse_json
from bootstrap.errors import BadInput

MAX_VALUES = 2_000_000
BLOCK = 4096
BEFORE, AFTER = 30, 40


def compare_file(name: str, left: bytes | None, right: bytes | None) -> Iterator[str]:
    """At least one line, unless the bytes are the same."""
    if left == right:
        return
    if left is None or right is None:
        yield only_in(name, left)
        return
    remark = ""
    if name.endswith(".json"):
        try:
            fields = differences(read_json(left, "A"), read_json(right, "B"))
        except BadInput as error:
            remark = f" ({error.problem})"
        else:
            if first := next(fields, None):
                yield f"{name}: {first}"
                yield from (f"{name}: {field}" for field in fields)
                return
            remark = " (the values are the same)"
    yield f"{name}: {first_difference(left, right)}{remark}"


def only_in(name: str, left: object | None) -> str:
    return f"{name}: only in {'B' if left is None else 'A'}"


def read_json(data: bytes, name: str) -> JsonValue:
    """A document that can be compared field by field in bounded time and memory."""
    if len(data) > MAX_JSON_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON")
    document = parse_json(data, name)
    pending, values = [document], 0
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            if (values := values + len(value)) > MAX_VALUES:
                raise BadInput(f"{name} has over {MAX_VALUES:,} values")
            pending += value.values() if isinstance(value, dict) else value
    return document


def read_loosely(files: Files, name: str) -> JsonValue:
    """Null for a file that is absent or unreadable, which `compare_file` explains."""
    try:
        return read_json(files.get(name, b""), name)
    except BadInput:
        return None


def member(document: JsonValue, *keys: str) -> JsonValue:
    """A nested field of a document of any shape, or null."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def first_difference(left: bytes, right: bytes) -> str:
    at, shared = 0, min(len(left), len(right))
    for step in (BLOCK, 1):
        while at + step <= shared and left[at : at + step] == right[at : at + step]:
            at += step
    if b"\0" in left[:BLOCK] or b"\0" in right[:BLOCK]:
        sizes = "" if len(left) == len(right) else f"; {len(left):,} against {len(right):,} bytes"
        return f"first differs at offset {at:,}{sizes}"
    start = max(left.rfind(b"\n", 0, at) + 1, at - BEFORE)
    number = left.count(b"\n", 0, at) + 1
    excerpts = [b"".join(data[start : at + AFTER].partition(b"\n")[:2]) for data in (left, right)]
    if excerpts[0].removesuffix(b"\n") != excerpts[1].removesuffix(b"\n"):
        excerpts = [excerpt.removesuffix(b"\n") or excerpt for excerpt in excerpts]
    return f"first differs in line {number:,}: " + " != ".join(
        repr(excerpt.decode(errors="backslashreplace")) if excerpt else "(nothing)" for excerpt in excerpts
    )
