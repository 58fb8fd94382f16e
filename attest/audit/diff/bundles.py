"""Compares two bundles, which need not verify. Every byte of every file falls under some topic."""

from collections.abc import Iterator, Sequence

from attest.audit.diff.documents import member, read_loosely
from attest.audit.diff.results import compare_files, findings_topic, is_study_file, outcome_topics
from attest.audit.diff.source import compare_source
from attest.audit.diff.topics import Topic, in_brief
from attest.differences import differences
from attest.records import Files
from bootstrap import names

RECEIPTS = (names.RECEIPT_BEFORE, names.RECEIPT_AFTER)
RECEIPT_LISTS = ("image.files", "image.loaded", "image.link_maps")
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
    a, b = (member(read_loosely(files, names.START), "image") for files in (left, right))
    yield from map(str, differences({"ID": a}, {"ID": b}))
    yield from _each_file([names.BILL_OF_MATERIALS], left, right, everything)


def _receipts(left: Files, right: Files) -> list[str]:
    repeats = all(
        files.get(names.RECEIPT_BEFORE) == files.get(names.RECEIPT_AFTER) for files in (left, right)
    )
    lines = compare_files(RECEIPTS[:1] if repeats else RECEIPTS, left, right)
    # Thousands of files must not hide a version or the processor.
    return sorted(lines, key=lambda line: any(part in line for part in RECEIPT_LISTS))


def _each_file(paths: Sequence[str], left: Files, right: Files, everything: bool) -> Iterator[str]:
    for path in paths:
        lines = compare_files([path], left, right)
        yield from lines if everything else in_brief(lines)
