"""Checks that a bundle's files hold together. The signing stage and the auditor both go through here."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from attest.bundle.files import required, within
from attest.bundle.results import EVIDENCE_FILE, RESULT_FILE, Outcome, parse_outcome
from attest.bundle.run import Report, Start
from attest.custody.commits import verify_registration
from attest.custody.receipt import Receipt
from attest.custody.runtime import check_authorized, check_closure, check_unchanged
from attest.custody.timestamp import claimed_time
from attest.custody.verified import Custody, verify_custody
from attest.differences import differences
from attest.protocol import Protocol, protocol_in
from attest.records import Files, parse_record
from bootstrap import names
from bootstrap.errors import CheckFailed
from bootstrap.image.lock import LOCK_PATH, read_lock
from bootstrap.objects import Objects


@dataclass(frozen=True)
class Origin:
    """Which commit a bundle says that it comes from. Even the record of a failure has this much."""

    start: Start
    objects: Objects
    protocol: Protocol

    @classmethod
    def read(cls, files: Files) -> Self:
        start = parse_record(Start, required(files, names.START), names.START)
        objects = Objects(required(files, names.OBJECTS))
        protocol = protocol_in(objects.files(start.commit))
        if start.rehearsal != protocol.rehearsal:
            raise CheckFailed(
                "rehearsal", f"{names.START} and {names.PROTOCOL} disagree on whether this is a rehearsal"
            )
        return cls(start, objects, protocol)


@dataclass(frozen=True)
class Contents:
    """A whole run that passed every check that its files allow."""

    start: Start
    custody: Custody
    receipt: Receipt
    report: Report
    outcomes: Mapping[str, Outcome]
    timestamp: datetime | None
    """When the RFC 3161 token says that the authorization existed. Its signer is not yet trusted."""


def read_custody(files: Files, origin: Origin) -> Custody:
    registration = verify_registration(origin.objects, origin.start.commit)
    return verify_custody(
        registration, within(files, names.GITHUB), within(files, names.BEACON), origin.start.public_head
    )


def read_outcomes(files: Files, seeds: Mapping[str, str]) -> dict[str, Outcome]:
    """C13: the files of exactly these studies, each computed from its seed."""
    expected = {f"{name}/{file}" for name in seeds for file in (RESULT_FILE, EVIDENCE_FILE)}
    if (studies := within(files, names.STUDIES)).keys() != expected:
        raise CheckFailed(
            "C13",
            "the studies are not those of the protocol",
            expected=sorted(expected),
            found=sorted(studies),
        )
    outcomes = {
        name: parse_outcome(studies[f"{name}/{RESULT_FILE}"], studies[f"{name}/{EVIDENCE_FILE}"])
        for name in seeds
    }
    for name, outcome in outcomes.items():
        if outcome.result.seed != seeds[name]:
            raise CheckFailed(
                "seed", f"{name} ran on another seed", expected=seeds[name], found=outcome.result.seed
            )
        for gate in outcome.result.preconditions:
            if not gate.passed:
                raise CheckFailed("precondition", f"{name} has an outcome in spite of a miss: {gate.name}")
    return outcomes


def read_timestamp(files: Files, objects: Objects, commit: str) -> datetime | None:
    return (
        claimed_time(files[names.TIMESTAMP], objects.read("commit", commit))
        if names.TIMESTAMP in files
        else None
    )


def read_contents(files: Files, origin: Origin) -> Contents:
    start, objects = origin.start, origin.objects
    custody = read_custody(files, origin)
    receipt = _read_receipt(files, origin, custody)
    outcomes = read_outcomes(files, custody.seeds)
    report = parse_record(Report, required(files, names.REPORT), names.REPORT)
    check_closure(report.closure, objects.entries(start.commit))
    results = {name: files[f"{names.STUDIES}/{name}/{RESULT_FILE}"] for name in outcomes}
    derived = Report.bind(start, custody, results, report.closure)
    if difference := next(differences(derived.model_dump(mode="json"), report.model_dump(mode="json")), None):
        raise CheckFailed("report", f"{names.REPORT} does not follow from the other files: {difference}")
    return Contents(start, custody, receipt, report, outcomes, read_timestamp(files, objects, start.commit))


def _read_receipt(files: Files, origin: Origin, custody: Custody) -> Receipt:
    before, after = required(files, names.RECEIPT_BEFORE), required(files, names.RECEIPT_AFTER)
    receipt = parse_record(Receipt, before, names.RECEIPT_BEFORE)
    check_authorized(receipt, custody.registration)
    if after != before:
        check_unchanged(receipt, parse_record(Receipt, after, names.RECEIPT_AFTER))
    in_process = origin.start.rehearsal and origin.start.image is None
    image = (
        None
        if in_process
        else read_lock(required(origin.objects.files(origin.start.commit), LOCK_PATH)).image_id
    )
    for found in (origin.start.image, receipt.image.id):
        if found != image:
            raise CheckFailed(
                "C11", "the run did not use the committed image", expected=image, found=found or "none"
            )
    return receipt
