"""Compares the studies in two folders: their decisions, their evidence, and the rest of their results."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydantic import JsonValue

from attest.audit.diff.documents import compare_file, member, only_in, read_loosely
from attest.audit.diff.evidence import compare_evidence
from attest.audit.diff.topics import Topic
from attest.bundle.evidence import Layout
from attest.bundle.results import EVIDENCE_FILE, RESULT_FILE
from attest.differences import differences
from attest.records import Files, validate
from bootstrap.errors import BadInput


@dataclass(frozen=True)
class _Study:
    folder: str
    """Empty, or ending in a slash."""
    results: tuple[JsonValue, JsonValue]
    """Null where the file is absent or is not JSON."""
    gap: str
    """Why two results that differ cannot be compared by field."""

    @classmethod
    def read(cls, folder: str, left: Files, right: Files) -> Self:
        name = folder + RESULT_FILE
        a, b = read_loosely(left, name), read_loosely(right, name)
        gap = ""
        if (name in left) != (name in right):
            gap = only_in(RESULT_FILE, left.get(name))
        elif None in (a, b) and left.get(name) != right.get(name):
            gap = f"{RESULT_FILE} cannot be read in {'A' if a is None else 'B'}"
        return cls(folder, (a, b), gap)

    def says(self, line: str) -> str:
        return f"{self.folder.split('/')[-2]}: {line}" if self.folder else line


def is_study_file(name: str) -> bool:
    return name.rpartition("/")[2] in (RESULT_FILE, EVIDENCE_FILE)


def outcome_topics(left: Files, right: Files) -> list[Topic]:
    folders = sorted({name[: name.rfind("/") + 1] for name in (*left, *right) if is_study_file(name)})
    studies = [_Study.read(folder, left, right) for folder in folders]
    return [
        Topic("decisions", _fields(studies, ("findings", "decision"))),
        Topic("seeds and plans", _fields(studies, ("seed",), ("plan",))),
        Topic("evidence", (line for study in studies for line in _evidence(study, left, right))),
    ]


def compare_files(names: Iterable[str], left: Files, right: Files) -> Iterator[str]:
    for name in names:
        yield from compare_file(name, left.get(name), right.get(name))


def compare_results(left: Files, right: Files) -> list[Topic]:
    """Two folders such as `job qfcr --out` and `attest replay --out` write."""
    others = [name for name in sorted({*left, *right}) if not is_study_file(name)]
    return [
        *outcome_topics(left, right),
        findings_topic(left, right),
        Topic("other files", compare_files(others, left, right)),
    ]


def findings_topic(left: Files, right: Files) -> Topic:
    names = sorted(name for name in {*left, *right} if name.rpartition("/")[2] == RESULT_FILE)
    return Topic("result files", compare_files(names, left, right))


def _fields(studies: Iterable[_Study], *paths: Sequence[str]) -> Iterator[str]:
    for study in studies:
        if study.gap:
            yield study.says(study.gap)
            continue
        left, right = ({path[-1]: member(result, *path) for path in paths} for result in study.results)
        yield from (study.says(str(difference)) for difference in differences(left, right))


def _evidence(study: _Study, left: Files, right: Files) -> Iterable[str]:
    name = study.folder + EVIDENCE_FILE
    if name not in left or name not in right:
        return compare_files([name], left, right)
    layouts = []
    for result in study.results:
        with suppress(BadInput):
            layouts.append(validate(Layout, member(result, "layout"), RESULT_FILE))
    return map(study.says, compare_evidence(left[name], right[name], layouts))
