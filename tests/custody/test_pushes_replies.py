"""GitHub's real replies, and damaged ones."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attest.custody import pushes
from attest.custody.pushes import find_push, parse_history
from attest.rehearsal.services import Services
from bootstrap.errors import SealrunError
from tests.support.outside import (
    AUTHORIZATION,
    CHAIN,
    DELAY,
    OTHER,
    START,
    Stage,
    damaged,
    fails,
    with_one_value_replaced,
)
from tests.support.shared import shared_data

EXAMPLE = "example-user/example-repo"


def history_of(events, activity=(), now="2026-10-06T12:00:00Z"):
    index = {"version": 1, "server_time": now, "events": ["e.json"], "activity": ["a.json"]}
    files = {"history.json": index, "e.json": events, "a.json": activity}
    return parse_history({name: json.dumps(value).encode() for name, value in files.items()})


def real(name):
    return json.loads(shared_data(f"public/github/{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("pushevent-old-2025-02", datetime(2025, 2, 6, 20, 44, 22, tzinfo=UTC)),
        ("pushevent-new-2026-06", datetime(2026, 6, 1, 15, tzinfo=UTC)),
    ],
)
def test_both_real_payloads(name, time):
    event = real(name)
    push = find_push(history_of([event]), EXAMPLE, "main", event["payload"]["head"])
    assert (push.before, push.pushed_at, push.event_id) == (event["payload"]["before"], time, event["id"])
    # For ASCII text and small integers, RFC 8785 is the same as sorted, compact JSON.
    compact = json.dumps(event, sort_keys=True, separators=(",", ":"))
    assert push.event_sha256 == hashlib.sha256(compact.encode()).hexdigest()


def test_the_real_history_is_one_story_in_both_accounts():
    events, activity = real("events-2026-10-create-push-forcepush"), real("activity-2026-10-same-pushes")
    history = history_of(events, activity)
    moves = history.moves("main")
    assert [(move.kind, len(move.events)) for move in moves] == [
        ("branch_creation", 0),
        ("push", 1),
        ("force_push", 1),
    ]
    created, pushed, forced = (move.after for move in moves)
    assert pushes.displaced_heads(history, "main") == [pushed]
    with fails("C5", "private"):
        find_push(history, EXAMPLE, "main", pushed)

    history = history_of([event | {"public": True} for event in events], activity)
    assert find_push(history, EXAMPLE, "main", pushed).before == created
    with fails("C5", "creation"):
        find_push(history, EXAMPLE, "main", created)
    with fails("C6", "fast-forward"):
        pushes.check_authorizable(history, EXAMPLE, "main", pushed, forced)


def test_one_push_with_two_events_fails():
    event = real("pushevent-new-2026-06")
    with fails("C5", "more than one event"):
        find_push(history_of([event, event | {"id": "1"}]), EXAMPLE, "main", event["payload"]["head"])


def test_two_pushes_with_one_id_fail():
    event = real("pushevent-new-2026-06")
    with fails("C5", "two different events"):
        history_of([event, event | {"payload": event["payload"] | {"head": OTHER}}])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("services"), START) as services:
        stage = Stage(services)
        stage.clock.set(stage.authorize())
        return stage.files()


def test_each_file_is_needed(files):
    for name in files:
        with fails("C5", f"{name} is missing"):
            parse_history({other: data for other, data in files.items() if other != name})


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("history.json", b'"version": 1', b'"version": 2', "version"),
        ("history.json", b"+00:00", b"", "zone"),
        ("events-1.json", b'"head"', b'"tail"', "head"),
        ("events-1.json", b'"public": true', b'"public": false, "public": true', "repeated"),
        ("activity-1.json", AUTHORIZATION.encode(), b"HEAD", "after"),
    ],
)
def test_an_unreadable_history_fails_closed(files, name, old, new, words):
    with fails("C5", words):
        parse_history(files | {name: files[name].replace(old, new)})


def test_a_page_must_be_a_list(files):
    with fails("C5", "not a list"):
        parse_history(files | {"activity-1.json": b"{}"})


@pytest.mark.parametrize("name", ["history.json", "events-1.json", "activity-1.json"])
@given(data=st.data())
def test_any_bytes_give_a_value_or_a_clear_error(files, name, data):
    changed = files | {name: data.draw(damaged(files[name]) | with_one_value_replaced(files[name]))}
    pulse_time = parse_history(files).server_time
    for judge in (
        lambda history: pushes.window_left(history, pushes.check_pushes(history, CHAIN, DELAY).anchor),
        lambda history: pushes.check_quiet(history, CHAIN, pulse_time, OTHER),
        lambda history: pushes.confirm_online(history, CHAIN, pulse_time, DELAY),
    ):
        with suppress(SealrunError):
            judge(parse_history(changed))
