"""Checks C5 to C7: the three commits became public one by one, alone, and long before the pulse."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from attest.custody.branch import POLL_SECONDS, Branch
from attest.custody.history import (
    CREATION,
    DELETION,
    FAST_FORWARDS,
    FORCE_PUSH,
    LATENCY,
    NO_COMMIT,
    WINDOW,
    WINDOW_EVENTS,
    History,
    Move,
    parse_history,
)
from attest.custody.pulse import check_delay
from attest.custody.replies import unreadable_fails
from attest.records import CommitId, Record, Sha256, canonical, sha256
from attest.times import show_span, show_time
from bootstrap.errors import CannotTell, CheckFailed, TooEarly

__all__ = [
    "Chain",
    "History",
    "Push",
    "VerifiedPushes",
    "WindowLeft",
    "check_authorizable",
    "check_pushes",
    "check_quiet",
    "confirm_online",
    "displaced_heads",
    "find_push",
    "parse_history",
    "window_left",
]


@dataclass(frozen=True)
class Chain:
    """The three commits of a study, and where they were pushed. `repository` is "owner/name"."""

    repository: str
    branch: str
    anchor: str
    source: str
    authorization: str

    @property
    def commits(self) -> tuple[str, str, str]:
        return self.anchor, self.source, self.authorization


class Push(Record):
    """A public PushEvent. `event_sha256` is the hash of the whole event in RFC 8785 form."""

    before: CommitId
    head: CommitId
    pushed_at: AwareDatetime
    event_id: str
    event_sha256: Sha256


class VerifiedPushes(Record):
    """Pushes for which C5 and C7 hold, and C6 until the delay was over."""

    anchor: Push
    source: Push
    authorization: Push


@dataclass(frozen=True)
class WindowLeft:
    """A push stays among GitHub's events until `expires_at`, or for `events_left` more events."""

    expires_at: datetime
    events_left: int


def find_push(history: History, repository: str, branch: str, commit: str) -> Push:
    """The public push that first brought `commit` to the head of the branch."""
    (move,) = Branch(history, repository, branch).published([commit])
    return _push(move)


def window_left(history: History, push: Push) -> WindowLeft:
    used = sum(event.time >= push.pushed_at for event in history.events)
    return WindowLeft(push.pushed_at + WINDOW, max(WINDOW_EVENTS - used, 0))


def check_authorizable(
    history: History, repository: str, branch: str, anchor: str, source: str | None = None
) -> Push:
    """C5 and C6 for the commits so far, and the push of the last. Before a freeze there is no source."""
    log = Branch(history, repository, branch)
    moves = log.published([anchor] if source is None else [anchor, source])
    log.check_witnessed(moves)
    log.check_alone(moves, until=None)
    return _push(moves[-1])


def check_pushes(history: History, chain: Chain, delay: timedelta) -> VerifiedPushes:
    """C5, C7, and C6 as far as it can be judged before the pulse's time is known."""
    log = Branch(history, chain.repository, chain.branch)
    moves = _published_chain(log, chain)
    anchor, source, authorization = map(_push, moves)
    wait = max(delay, LATENCY)
    # C10 puts the pulse after the delay. A later move may have followed the pulse: `check_quiet` decides.
    log.check_alone(moves, until=authorization.pushed_at + min(wait, WINDOW))
    left = wait - (history.server_time - authorization.pushed_at)
    if left > timedelta(0):
        raise TooEarly(
            f"C7: by GitHub's clock, the {show_span(wait)} after the authorization's push are not over",
            left.total_seconds(),
            advice=f"Nothing is spent. Try again in {show_span(left)}.",
        )
    return VerifiedPushes(anchor=anchor, source=source, authorization=authorization)


def check_quiet(history: History, chain: Chain, pulse_time: datetime, public_head: str) -> None:
    """C6 up to the pulse, and C1 for a branch that has moved on. The history must be newer than both.

    The events of the last six hours may still be missing. For those hours the activity feed is the witness.
    """
    log = Branch(history, chain.repository, chain.branch)
    moves = _published_chain(log, chain)
    log.check_alone(moves, until=pulse_time)
    _check_covers(history, pulse_time)
    if public_head != chain.authorization:
        _check_moved_forward(log, chain.authorization, public_head, pulse_time)


def confirm_online(live: History, chain: Chain, pulse_time: datetime, delay: timedelta) -> bool:
    """C5, C6 and C10 from what GitHub says today. The feed stands in for events that have expired.

    Returns whether all three events are still there, since only they show that the pushes were public.
    """
    log = Branch(live, chain.repository, chain.branch)
    if not _reaches_back(log, chain.anchor, pulse_time):
        raise CannotTell(
            f"GitHub's history of {log} no longer reaches back to the anchor's push",
            advice="Only someone who saw the authorization before the pulse can vouch for it now.",
        )
    if last := log.arrival(chain.authorization):
        # The feed's time can be a second before the event's, so it refuses nothing that the event allowed.
        check_delay(pulse_time, last.events[0].time if last.events else last.time, delay)
    moves = log.remembered(chain.commits)
    log.check_alone(moves, until=pulse_time)
    _check_covers(live, pulse_time)
    return all(move.events for move in moves)


def displaced_heads(history: History, branch: str) -> list[str]:
    """The commits that a force push or a deletion took off the head of the branch, oldest first."""
    heads = (move.before for move in history.moves(branch) if move.kind in (FORCE_PUSH, DELETION))
    return [head for head in dict.fromkeys(heads) if head != NO_COMMIT]


def _push(move: Move) -> Push:
    (event,) = move.events
    with unreadable_fails("C5"):
        digest = sha256(canonical(event.as_received))
    return Push(
        before=move.before, head=move.after, pushed_at=event.time, event_id=event.id, event_sha256=digest
    )


def _published_chain(log: Branch, chain: Chain) -> Sequence[Move]:
    settled = all(log.history.server_time - move.time >= LATENCY for move in log.moves)
    if settled and not log.arrival(chain.authorization):
        raise CheckFailed(
            "C5",
            f"GitHub reports no push of the authorization {chain.authorization} to {log}",
            advice="Push it. If you did so moments ago, try again.",
        )
    moves = log.published(chain.commits)
    log.check_witnessed(moves)
    return moves


def _check_covers(history: History, pulse_time: datetime) -> None:
    if history.server_time < pulse_time:
        raise TooEarly(
            "C6: the history was fetched before the pulse, so it cannot show that the branch stayed still",
            (pulse_time - history.server_time).total_seconds(),
            advice=f"Fetch it again after {show_time(pulse_time)}.",
        )


def _check_moved_forward(log: Branch, authorization: str, public_head: str, pulse_time: datetime) -> None:
    # Only the feed tells a fast-forward from a force push.
    later = [move for move in log.moves if move.time >= pulse_time and move.feed_time]
    reached = {authorization}
    for move in later:
        if move.kind in FAST_FORWARDS and move.before in reached:
            reached.add(move.after)
    if public_head in reached:
        return
    advice = f"Put the branch back on the authorization {authorization}, and run again."
    if forced := next((move for move in later if move.kind not in FAST_FORWARDS), None):
        raise CheckFailed(
            "C1",
            f"{log} moved on after the pulse, but not by fast-forward",
            found=log.describe(forced),
            advice=advice,
        )
    if log.history.server_time - pulse_time < LATENCY:
        raise TooEarly(
            f"C1: GitHub does not show yet how {log} came to {public_head}",
            POLL_SECONDS,
            advice="Try again in a minute.",
        )
    raise CheckFailed(
        "C1",
        f"no fast-forwards after the pulse lead from the authorization to the head of {log}",
        found=public_head,
        advice=f"If the branch moved moments ago, try again. Otherwise: {advice}",
    )


def _reaches_back(log: Branch, anchor: str, pulse_time: datetime) -> bool:
    """Whether the anchor's push would be in this history, had it happened when an official run needs it."""
    if not log.moves:
        return False
    arrival, oldest = log.arrival(anchor), log.moves[0]
    return (
        (arrival is not None and arrival.time < pulse_time)
        or oldest.kind == CREATION
        or pulse_time - oldest.time > WINDOW
    )
