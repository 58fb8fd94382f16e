"""GitHub's two accounts of a branch, the events and the activity feed, read into one list of moves."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from pydantic import JsonValue

from attest.custody.replies import Reply, TimeText, parse_time, stored, unreadable_fails
from attest.records import CommitId, Files, Record, parse_json, parse_record, validate
from bootstrap.errors import BadInput, CheckFailed

INDEX_FILE = "history.json"

# GitHub's documented bounds on the events of a repository.
LATENCY = timedelta(hours=6)
WINDOW = timedelta(days=30)
WINDOW_EVENTS = 300

NO_COMMIT = "0" * 40
PUSH, FORCE_PUSH, CREATION, DELETION = "push", "force_push", "branch_creation", "branch_deletion"
FAST_FORWARDS = (PUSH, "pr_merge", "merge_queue_merge")

_EVENT_KINDS = {"PushEvent": PUSH, "CreateEvent": CREATION, "DeleteEvent": DELETION}
# The event of a creation or deletion has no id in common with its entry in the feed, only a time.
_SAME_MOMENT = timedelta(minutes=1)

Item = TypeVar("Item", bound=Reply)


class HistoryIndex(Record):
    """The pages of a history, and the `Date` of the first reply, so that every page is at least as new."""

    version: Literal[1]
    server_time: TimeText
    events: tuple[str, ...]
    activity: tuple[str, ...]


class _Repository(Reply):
    name: str


class ListedEvent(Reply):
    id: str
    type: str | None
    repo: _Repository
    public: bool
    created_at: TimeText


class _PushPayload(Reply):
    push_id: int
    ref: str
    before: CommitId
    head: CommitId


class _PushEvent(Reply):
    payload: _PushPayload


class _RefPayload(Reply):
    ref: str | None = None
    ref_type: str


class _RefEvent(Reply):
    payload: _RefPayload


class ListedActivity(Reply):
    id: int
    ref: str
    before: CommitId
    after: CommitId
    timestamp: TimeText
    activity_type: str


@dataclass(frozen=True)
class Event:
    """An event of the repository. `ref` is set if it moved a branch, and `push` if it is a PushEvent."""

    id: str
    repository: str
    public: bool
    time: datetime
    kind: str | None
    ref: str | None
    push: tuple[int, str, str] | None
    as_received: JsonValue = field(compare=False, repr=False)


@dataclass(frozen=True)
class Move:
    """One change of a branch, with the PushEvents that report it and its time in the activity feed."""

    kind: str
    id: int
    before: str
    after: str
    feed_time: datetime | None
    events: tuple[Event, ...]
    time: datetime


@dataclass(frozen=True)
class History:
    """What GitHub said at `server_time`. Each event and each entry of the feed appears once."""

    server_time: datetime
    events: tuple[Event, ...]
    activity: tuple[ListedActivity, ...]

    def moves(self, branch: str) -> list[Move]:
        """Each move that either account reports, oldest first. Within a second the order is a guess."""
        ref = f"refs/heads/{branch}"
        events = [event for event in self.events if event.ref == ref]
        pushes: defaultdict[tuple[int, str, str], list[Event]] = defaultdict(list)
        for event in events:
            if event.push:
                pushes[event.push].append(event)
        moves = []
        for entry in self.activity:
            if entry.ref == ref:
                key, time = (entry.id, entry.before, entry.after), parse_time(entry.timestamp)
                twins = tuple(pushes.pop(key, ()))
                moves.append(Move(entry.activity_type, *key, time, twins, time))
        in_feed = [move for move in moves if move.kind in (CREATION, DELETION)]
        moves += [Move(PUSH, *key, None, tuple(alone), alone[0].time) for key, alone in pushes.items()]
        for event in events:
            if event.kind in (CREATION, DELETION) and not any(
                move.kind == event.kind and abs(move.time - event.time) <= _SAME_MOMENT for move in in_feed
            ):
                moves.append(Move(event.kind, 0, NO_COMMIT, NO_COMMIT, None, (), event.time))
        return sorted(moves, key=lambda move: (move.time, move.id))


def parse_page(model: type[Item], data: bytes, name: str) -> list[Item]:
    return [validate(model, item, name) for item in _items(data, name)]


def parse_history(files: Files) -> History:
    with unreadable_fails("C5"):
        index = parse_record(HistoryIndex, stored(files, INDEX_FILE), INDEX_FILE)
        events: dict[str, Event] = {}
        for name in dict.fromkeys(index.events):
            for item in _items(stored(files, name), name):
                event = _read_event(item, name)
                if events.setdefault(event.id, event) != event and (event.ref or events[event.id].ref):
                    raise CheckFailed(
                        "C5",
                        f"two different events have the id {event.id}",
                        advice="Fetch the history again.",
                    )
        activity = dict.fromkeys(
            entry
            for name in dict.fromkeys(index.activity)
            for entry in parse_page(ListedActivity, stored(files, name), name)
        )
    return History(parse_time(index.server_time), tuple(events.values()), tuple(activity))


def _items(data: bytes, name: str) -> list[JsonValue]:
    items = parse_json(data, name)
    if not isinstance(items, list):
        raise BadInput(f"{name} is not a list")
    return items


def _read_event(item: JsonValue, name: str) -> Event:
    listed = validate(ListedEvent, item, name)
    kind = _EVENT_KINDS.get(listed.type or "")
    ref, push = None, None
    if kind == PUSH:
        pushed = validate(_PushEvent, item, name).payload
        ref, push = pushed.ref, (pushed.push_id, pushed.before, pushed.head)
    elif kind and (named := validate(_RefEvent, item, name).payload).ref_type == "branch":
        ref = f"refs/heads/{named.ref}"
    return Event(
        listed.id, listed.repo.name, listed.public, parse_time(listed.created_at), kind, ref, push, item
    )
