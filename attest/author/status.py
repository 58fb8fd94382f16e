"""`attest status`: where the study stands, and what comes next."""

from collections.abc import Iterator
from contextlib import suppress

from attest.custody.branch import START_AGAIN
from attest.custody.commits import (
    FrozenSource,
    Registration,
    verify_registration,
    verify_source,
)
from attest.custody.pushes import (
    History,
    check_authorizable,
    check_pushes,
    find_push,
    parse_history,
    window_left,
)
from attest.protocol import Protocol, read_protocol
from attest.sources.beacon import pulse_due
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history
from attest.times import show_span, show_time
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed, TooEarly
from bootstrap.key import key_path
from bootstrap.output import FAILURE_SIGNED, Attempts
from bootstrap.repository import Repository
from bootstrap.source import is_authorization

Line = tuple[str, str]


def status(repository: Repository) -> Iterator[Line]:
    """Labelled lines. What is known locally comes first, so that it shows even if the network fails."""
    protocol = read_protocol(repository.root)
    yield "studies", ", ".join(protocol.studies)
    head = repository.head() if repository.text("rev-list", "--all", "--max-count=1") else None
    if head:
        objects = repository.objects(head)
        if is_authorization(objects, head):
            yield from _authorized(repository, verify_registration(objects, head))
            return
        for earlier in repository.earlier_authorizations(head):
            yield "earlier", f"authorization {earlier}; to run it, first `git switch --detach {earlier[:12]}`"
        frozen = None
        with suppress(BadInput, CheckFailed):
            frozen = verify_source(objects, head)
        if frozen and not repository.changes():
            yield from _frozen(repository, frozen)
            return
    yield "stage", "not frozen"
    yield (
        "next",
        "make demo; then " + ("" if key_path(None).exists() else "attest keygen; then ") + "make freeze",
    )


def _frozen(repository: Repository, frozen: FrozenSource) -> Iterator[Line]:
    protocol = frozen.protocol
    yield "stage", f"frozen at {frozen.commit}"
    yield (
        "next",
        "make authorize" if (repository.state() / names.EXPECTED_RECEIPT).exists() else "make receipt",
    )
    history = _history(protocol)
    try:
        check_authorizable(history, protocol.repository, protocol.branch, frozen.anchor, frozen.commit)
    except TooEarly as early:
        yield "waiting", early.problem
    yield from _deadline(history, protocol, frozen.anchor)


def _authorized(repository: Repository, registration: Registration) -> Iterator[Line]:
    protocol, chain, authorization = registration.protocol, registration.chain, registration.authorization
    attempts = Attempts(repository.state(), registration.commit)
    yield "stage", f"authorized at {registration.commit}"
    for attempt in attempts.earlier:
        yield "attempt", f"{attempt['started']}: {attempt['ending']}, after {attempt['step']}"
    if attempts.published:
        yield "next", "attest verify BUNDLE --online, and share it"
        return
    if attempts.earlier and attempts.earlier[-1]["ending"] == FAILURE_SIGNED:
        yield "next", "make official-run again, if the cause can be mended without a commit"
        yield "or else", "share the failure's record; then make freeze ABANDON=1"
        return
    due = pulse_due(Endpoints.from_environment(), protocol.beacon, authorization.pulse)
    history = _history(protocol)
    pulse = f"{authorization.pulse.beacon} pulse {authorization.pulse.index}"
    waiting = due > history.server_time
    yield (
        "pulse",
        f"{pulse}, due {show_time(due)}, in {show_span(due - history.server_time)}"
        if waiting
        else f"{pulse} is due",
    )
    try:
        check_pushes(history, chain, authorization.delay)
    except TooEarly as early:
        waiting = True
        yield "waiting", early.problem
    if waiting and repository.public_head(chain.repository, chain.branch) != registration.commit:
        raise CheckFailed("C6", "the branch has moved before the pulse", advice=START_AGAIN)
    with suppress(TooEarly):
        pushed_at = find_push(history, chain.repository, chain.branch, registration.commit).pushed_at
        if due - pushed_at < authorization.delay:
            yield "warning", "the push came late, so C10 will fail unless the pulse is late too"
    yield from _deadline(history, protocol, chain.anchor)
    yield (
        "next",
        f"make official-run WAIT=1; push nothing to {chain.branch}" if waiting else "make official-run",
    )


def _deadline(history: History, protocol: Protocol, anchor: str) -> Iterator[Line]:
    with suppress(TooEarly):
        window = window_left(history, find_push(history, protocol.repository, protocol.branch, anchor))
        yield (
            "run before",
            f"{show_time(window.expires_at)}, and within {window.events_left} more events, stars included",
        )


def _history(protocol: Protocol) -> History:
    return parse_history(fetch_history(Endpoints.from_environment(), protocol.repository, protocol.branch))
