"""Compares two bundles, which need not verify. Every byte of every file falls under some topic."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import JsonValue

from attest.audit.diff.documents import member, read_json
from attest.audit.diff.results import compare_files, findings_topic, is_study_file, outcome_topics
from attest.audit.diff.source import compare_source
from attest.audit.diff.topics import Topic, in_brief
from attest.bundle.files import Files
from attest.differences import differences
from bootstrap import names
from bootstrap.errors import BadInput

RECEIPTS = (names.RECEIPT_BEFORE, names.RECEIPT_AFTER)
# No two ceremonies share these, so they come last, with a line for each.
CUSTODY_FILES = (
    names.START,
    names.REPORT,
    names.OBJECTS,
    names.SERVICES,
    names.TIMESTAMP,
    names.SIGNER,
    names.MANIFEST,
)
CUSTODY_FOLDERS = (f"{names.GITHUB}/", f"{names.BEACON}/")


def compare_bundles(left: Files, right: Files, everything: bool) -> list[Topic]:
    paths = sorted(name for name in {*left, *right} if not is_study_file(name))
    custody = [*CUSTODY_FILES, *(name for name in paths if name.startswith(CUSTODY_FOLDERS))]
    others = sorted(set(paths) - {*custody, *RECEIPTS, names.BILL_OF_MATERIALS})
    return [
        *outcome_topics(left, right),
        Topic("image", _image(left, right, everything)),
        Topic("source", compare_source(left, right)),
        Topic("receipts", _receipts(left, right)),
        findings_topic(left, right),
        Topic("other files", compare_files(others, left, right)),
        Topic("custody records", _each_file(custody, left, right, everything)),
    ]


def _image(left: Files, right: Files, everything: bool) -> Iterator[str]:
    yield from map(str, differences({"ID": _image_id(left)}, {"ID": _image_id(right)}))
    yield from _each_file([names.BILL_OF_MATERIALS], left, right, everything)


def _image_id(files: Files) -> JsonValue:
    with suppress(BadInput):
        return member(read_json(files.get(names.START, b""), names.START), "image")
    return None


def _receipts(left: Files, right: Files) -> Iterator[str]:
    repeats = all(
        files.get(names.RECEIPT_BEFORE) == files.get(names.RECEIPT_AFTER) for files in (left, right)
    )
    return compare_files(RECEIPTS[:1] if repeats else RECEIPTS, left, right)


def _each_file(paths: Sequence[str], left: Files, right: Files, everything: bool) -> Iterator[str]:
    for path in paths:
        lines = compare_files([path], left, right)
        yield from lines if everything else in_brief(lines)
