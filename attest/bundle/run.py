"""A bundle's records of the run itself: how it started, and what it bound or why it failed."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import AwareDatetime, StrictBool

from attest.bundle.results import RESULT_FILE, Result
from attest.custody.pulse import PulseTarget
from attest.custody.pushes import Push
from attest.custody.receipt import ImageId
from attest.custody.verified import Custody
from attest.records import CommitId, Files, Record, Sha256, parse_record, sha256
from bootstrap import names


class Attempt(Record):
    started: AwareDatetime
    step: str
    ending: str


class Start(Record):
    """`start.json`, as the bootstrap writes it."""

    version: Literal[1]
    commit: CommitId
    rehearsal: StrictBool
    public_head: CommitId
    image: ImageId | None
    reservation: str
    earlier_attempts: Sequence[Attempt]
    earlier_authorizations: Sequence[CommitId]


class Failure(Record):
    """`failure.json`: why an attempt failed for good."""

    version: Literal[1]
    check: str
    problem: str
    expected: str | None
    found: str | None
    advice: str


class PulseReceipt(Record):
    target: PulseTarget
    time: AwareDatetime
    output: str
    previous_output: str | None
    signers: list[str]


class StudyReceipt(Record):
    seed: str
    evidence_sha256: Sha256
    result_sha256: Sha256
    decision: str

    @classmethod
    def bind(cls, result_json: bytes) -> Self:
        result = parse_record(Result, result_json, RESULT_FILE)
        return cls(
            seed=result.seed,
            evidence_sha256=result.evidence_sha256,
            result_sha256=sha256(result_json),
            decision=result.findings.decision,
        )


class Report(Record):
    """`report.json`: what the job bound. All but the closure is derived again whenever a bundle is read."""

    version: Literal[1]
    repository: str
    branch: str
    pushes: dict[str, Push]
    server_time: AwareDatetime
    authorization_blob: CommitId
    receipt_sha256: Sha256
    pulse: PulseReceipt
    reservation: str
    studies: dict[str, StudyReceipt]
    closure: dict[str, CommitId]

    @classmethod
    def bind(cls, start: Start, custody: Custody, results: Files, closure: Mapping[str, str]) -> Self:
        """`results` holds each study's `result.json`, by the study's name."""
        registration, pushes, pulse = custody.registration, custody.pushes, custody.pulse
        return cls(
            version=1,
            repository=registration.chain.repository,
            branch=registration.chain.branch,
            pushes={"anchor": pushes.anchor, "source": pushes.source, "authorization": pushes.authorization},
            server_time=custody.server_time,
            authorization_blob=registration.objects.entries(registration.commit)[names.AUTHORIZATION].id,
            receipt_sha256=registration.authorization.receipt_sha256,
            pulse=PulseReceipt(
                target=pulse.target,
                time=pulse.time,
                output=pulse.output.hex().upper(),
                previous_output=pulse.previous_output.hex().upper() if pulse.previous_output else None,
                signers=list(pulse.signers),
            ),
            reservation=start.reservation,
            studies={name: StudyReceipt.bind(result) for name, result in results.items()},
            closure=dict(closure),
        )
