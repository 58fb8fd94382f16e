"""`make authorize`: picks the future pulse, and pushes the commit that binds the study to it."""

from datetime import datetime, timedelta

from attest.author.clone import Clone
from attest.author.preflight import Preflight, preflight
from attest.console import note
from attest.custody.authorization import MAXIMUM_DELAY, MINIMUM_DELAY, Authorization
from attest.custody.commits import FrozenSource, verify_registration, verify_source
from attest.custody.pushes import History, check_authorizable, find_push, parse_history, window_left
from attest.custody.receipt import Receipt
from attest.custody.runtime import name_differences
from attest.custody.timestamp import claimed_time
from attest.records import canonical, parse_record
from attest.sources.beacon import plan_pulse
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history
from attest.sources.timestamps import request_timestamp
from attest.times import show_time
from bootstrap import names
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.repository import write_whole
from bootstrap.source import Source

# The delay counts from the push, so the pulse is chosen with time in hand for the answer and the push.
# A push that waits for a password is stopped halfway through its time, as GitHub may date it later.
TIME_TO_ANSWER = timedelta(minutes=10)
TIME_TO_PUSH = timedelta(minutes=10)
# What must remain of the anchor's window after the pulse.
TIME_TO_RUN = timedelta(days=1)
EVENTS_TO_SPARE = 20


def authorize(
    clone: Clone, delay: timedelta = MINIMUM_DELAY, *, timestamp: bool = True
) -> tuple[str, datetime]:
    """Returns the authorization commit, and when its pulse is due."""
    if not MINIMUM_DELAY <= delay < MAXIMUM_DELAY:
        raise BadInput("the delay must be at least 6 hours and under 30 days", found=delay)
    repository, endpoints = clone.repository, Endpoints.from_environment()
    source, frozen = _frozen_head(clone)
    protocol = frozen.protocol
    with preflight(clone, source, protocol) as checks:
        _check_history(checks.probe(), frozen)
        receipt_sha256 = _confirm_receipt(checks)

    history = _fresh_history(endpoints, frozen)
    now = history.server_time
    pulse = plan_pulse(endpoints, protocol.beacon, now, now + TIME_TO_ANSWER + TIME_TO_PUSH + delay)
    deadline = _check_window(history, frozen, pulse.due)
    authorization = Authorization(
        version=1,
        source_commit=frozen.commit,
        pulse=pulse.target,
        delay_seconds=int(delay.total_seconds()),
        receipt_sha256=receipt_sha256,
    )
    written = {names.AUTHORIZATION: canonical(authorization)}
    commit = clone.draft_commit(clone.draft_tree(written), frozen.commit, "Authorize the official run")
    objects = repository.objects(commit)
    verify_registration(objects, commit)
    if timestamp:
        write_whole(repository.timestamp(commit), _timestamp(endpoints, objects.read("commit", commit)))

    note(f"  The authorization commit {commit[:12]} binds the source {frozen.commit[:12]} to:")
    note(f"    {pulse.target.beacon} pulse {pulse.target.index}, due {show_time(pulse.due)}")
    note(f"    the runtime receipt {receipt_sha256[:12]}")
    note(f"  Push nothing else to {protocol.branch} until then, and run before {show_time(deadline)}.")
    clone.confirm(f"Push it to {protocol.repository}? This is the one attempt.")
    if _fresh_history(endpoints, frozen).server_time > now + TIME_TO_ANSWER:
        raise CannotTell(
            "that pulse is too near by now", advice="Nothing was pushed. Run `make authorize` again."
        )
    clone.push(commit, protocol.repository, protocol.branch, written, within=TIME_TO_PUSH / 2)
    clone.hold_pushes(protocol.branch)
    return commit, pulse.due


def _frozen_head(clone: Clone) -> tuple[Source, FrozenSource]:
    repository = clone.repository
    head = repository.head()
    source = Source.read(repository.objects(head), head)
    if source.is_authorized:
        raise BadInput("this study is authorized already", advice="`attest status` says what comes next.")
    repository.check_clean()
    try:
        frozen = verify_source(source.objects, head)
    except CheckFailed as error:
        raise CheckFailed(
            "C2", f"HEAD is not the source commit: {error.problem}", advice="Run `make freeze` again."
        ) from error
    clone.public_tip(clone.origin(frozen.protocol), frozen.protocol.branch)
    clone.public_key(frozen.protocol.signer)
    if not (repository.state() / names.EXPECTED_RECEIPT).exists():
        raise BadInput(
            "there is no runtime receipt yet",
            advice="Run `make receipt` on the machine that will do the run.",
        )
    return source, frozen


def _confirm_receipt(checks: Preflight) -> str:
    expected = parse_record(
        Receipt, (checks.state / names.EXPECTED_RECEIPT).read_bytes(), names.EXPECTED_RECEIPT
    )
    receipt, with_host = checks.receipt(), checks.protocol.receipt.host
    if receipt.digest(with_host) != expected.digest(with_host):
        raise CheckFailed(
            "C11",
            "the runtime has changed since `make receipt`" + name_differences(expected, receipt),
            advice="Run `make receipt` again, on the machine that will do the run.",
        )
    if not checks.has_passed_trial(receipt):
        checks.trial()
    return expected.digest(with_host)


def _check_history(history: History, frozen: FrozenSource) -> None:
    check_authorizable(
        history, frozen.protocol.repository, frozen.protocol.branch, frozen.anchor, frozen.commit
    )


def _fresh_history(endpoints: Endpoints, frozen: FrozenSource) -> History:
    history = parse_history(fetch_history(endpoints, frozen.protocol.repository, frozen.protocol.branch))
    _check_history(history, frozen)
    return history


def _check_window(history: History, frozen: FrozenSource, due: datetime) -> datetime:
    """When the anchor leaves GitHub's window, which must be well after the pulse."""
    window = window_left(
        history, find_push(history, frozen.protocol.repository, frozen.protocol.branch, frozen.anchor)
    )
    if window.expires_at < due + TIME_TO_RUN or window.events_left < EVENTS_TO_SPARE:
        raise CheckFailed(
            "C5",
            "the anchor is too close to leaving GitHub's window of events",
            expected=f"room until {show_time(due + TIME_TO_RUN)}, and for {EVENTS_TO_SPARE} more events",
            found=f"room until {show_time(window.expires_at)}, and for {window.events_left} more events",
            advice="Nothing is spent. Run `make freeze` again, which takes a newer anchor.",
        )
    return window.expires_at


def _timestamp(endpoints: Endpoints, commit_object: bytes) -> bytes:
    try:
        token = request_timestamp(endpoints, commit_object)
    except CannotTell as error:
        raise CannotTell(
            error.problem, advice="Try again, or go without: `make authorize NO_TIMESTAMP=1`."
        ) from error
    claimed_time(token, commit_object)
    return token
