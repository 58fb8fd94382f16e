"""Runs a commit's studies again, in an image built from that commit, and compares what comes out."""

import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from attest.bundle.comparison import compare_outcomes
from attest.bundle.contents import read_outcomes
from attest.bundle.files import read_folder, required, within
from attest.bundle.opened import Bundle
from attest.bundle.results import Outcome
from attest.console import note
from attest.custody.receipt import Receipt
from attest.differences import differences
from attest.image.fetch import fetch_inputs
from attest.records import Record, parse_record, sha256
from bootstrap import names
from bootstrap.source import Source
from bootstrap.stages import CONTAINER, Stages

MAX_DETAILS = 8
MAX_LINE = 200


@dataclass(frozen=True)
class Rerun:
    image: str | None
    receipt: Receipt
    outcomes: Mapping[str, Outcome]


class Comparison(Record):
    subject: str
    recorded: str
    replayed: str
    details: Sequence[str] = ()

    @property
    def matches(self) -> bool:
        return self.recorded == self.replayed


class Replay(Record):
    comparisons: Sequence[Comparison]
    recorded_host: str
    replayed_host: str
    recorded_in_image: bool

    @property
    def matches(self) -> bool:
        return all(comparison.matches for comparison in self.comparisons)


def rerun(
    source: Source,
    seeds: Mapping[str, str],
    stores: Sequence[Path],
    *,
    runner: str = CONTAINER,
    rebuild: bool = False,
    workers: int | None = None,
) -> Rerun:
    """Only a rehearsal of the user's own files chooses a runner. A stranger's code stays in a container."""
    with TemporaryDirectory(prefix="sealrun-") as scratch, _quoted_output() as output:
        stages = Stages.prepare(
            source,
            Path(scratch),
            runner,
            stores,
            workers=workers,
            rebuild=rebuild,
            fetch=fetch_inputs,
            output=output,
        )
        stages.run("job.stages.replay", Path(scratch, "work"), seeds=seeds, output=output)
        files = within(read_folder(Path(scratch, "work")), names.BUNDLE)
    receipt = parse_record(Receipt, required(files, names.RECEIPT_BEFORE), "the replay's receipt")
    return Rerun(stages.runner.image_id, receipt, read_outcomes(files, seeds))


def replay_bundle(
    bundle: Bundle,
    stores: Sequence[Path] = (),
    *,
    runner: str = CONTAINER,
    rebuild: bool = False,
    workers: int | None = None,
) -> Replay:
    origin, contents = bundle.origin, bundle.contents
    stores = [*stores, bundle.path.resolve().parent / names.ARCHIVE]
    source = Source.read(origin.objects, origin.start.commit)
    again = rerun(source, contents.custody.seeds, stores, runner=runner, rebuild=rebuild, workers=workers)
    comparisons = []
    if origin.start.image:
        comparisons.append(
            Comparison(subject="image ID", recorded=origin.start.image, replayed=str(again.image))
        )
        comparisons.append(_compare_runtime(contents.receipt, again.receipt))
    for name, outcome in contents.outcomes.items():
        comparisons += _compare_study(name, outcome, again.outcomes[name])
    return Replay(
        comparisons=comparisons,
        recorded_host=_host(contents.receipt),
        replayed_host=_host(again.receipt),
        recorded_in_image=origin.start.image is not None,
    )


@contextmanager
def _quoted_output() -> Iterator[int]:
    """A descriptor whose lines are shown behind a bar, so that a stranger's code cannot print our verdict."""
    reader, writer = os.pipe()

    def relay() -> None:
        with os.fdopen(reader, errors="replace") as lines:
            while line := lines.readline(MAX_LINE):
                note(f"  | {line.strip()}")

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield writer
    finally:
        os.close(writer)
        thread.join(timeout=1)


def _compare_runtime(recorded: Receipt, replayed: Receipt) -> Comparison:
    differing = differences(recorded.image.model_dump(mode="json"), replayed.image.model_dump(mode="json"))
    return Comparison(
        subject="runtime",
        recorded=recorded.digest(include_host=False),
        replayed=replayed.digest(include_host=False),
        details=_first(map(str, differing)),
    )


def _compare_study(name: str, recorded: Outcome, replayed: Outcome) -> list[Comparison]:
    left, right, details = recorded.result, replayed.result, _first(compare_outcomes(recorded, replayed))
    same_evidence = left.evidence_sha256 == right.evidence_sha256
    return [
        Comparison(
            subject=f"{name} evidence",
            recorded=left.evidence_sha256,
            replayed=right.evidence_sha256,
            details=() if same_evidence else details,
        ),
        Comparison(
            subject=f"{name} decision", recorded=left.findings.decision, replayed=right.findings.decision
        ),
        Comparison(
            subject=f"{name} gates and tables",
            recorded=sha256(left.model_dump_json().encode()),
            replayed=sha256(right.model_dump_json().encode()),
            details=details if same_evidence else (),
        ),
    ]


def _first(lines: Iterable[str]) -> list[str]:
    return list(itertools.islice(lines, MAX_DETAILS))


def _host(receipt: Receipt) -> str:
    return receipt.host.processor.get("model name", receipt.host.machine)
