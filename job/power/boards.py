"""One run of a study on one throwaway seed, reduced to what the odds need."""

from collections.abc import Sequence

from attest.bundle.findings import Gate
from attest.records import Record, Sha256
from bootstrap.errors import SealrunError
from job.blame import blaming_study
from job.execution import on_processes, run_study
from job.power.subject import Subject


class Board(Record):
    """A board that fails a precondition has no decision, gates or evidence."""

    seed: str
    preconditions: Sequence[Gate]
    decision: str | None = None
    gates: Sequence[Gate] = ()
    evidence_sha256: Sha256 | None = None


def board_seed(prefix: str, number: int) -> str:
    """It cannot have the form of an official seed, whatever the prefix."""
    return f"{prefix}/{number}"


def play(subject: Subject, number: int, prefix: str) -> Board:
    seed = board_seed(prefix, number)
    try:
        with blaming_study():
            board = _play(subject, seed)
        subject.check_nothing_new()
    except SealrunError as error:
        error.problem = f"on the seed {seed!r}, {error.problem}"
        raise
    return board


def _play(subject: Subject, seed: str) -> Board:
    study = subject.loaded.start(seed)
    preconditions = study.preconditions()
    if not all(gate.passed for gate in preconditions):
        return Board(seed=seed, preconditions=preconditions)
    result = run_study(study, on_processes(1)).result
    return Board(
        seed=seed,
        preconditions=preconditions,
        decision=result.findings.decision,
        gates=result.findings.gates,
        evidence_sha256=result.evidence_sha256,
    )
