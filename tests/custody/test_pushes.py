"""C5 to C7, and C1's exception. Each test changes one thing on the forge and asks the real client."""

from dataclasses import replace

import pytest

from attest.custody.history import DELETION, FORCE_PUSH, NO_COMMIT
from attest.custody.pushes import (
    check_authorizable,
    check_pushes,
    check_quiet,
    displaced_heads,
    find_push,
    parse_history,
    window_left,
)
from attest.sources.github import fetch_history
from bootstrap.errors import TooEarly
from tests.support.outside import (
    ANCHOR,
    ANOTHER,
    AUTHORIZATION,
    CHAIN,
    DAY,
    DELAY,
    FIRST,
    HOUR,
    MINUTE,
    OTHER,
    REPOSITORY,
    SECOND,
    SOURCE,
    fails,
)


def check(stage, after=DELAY):
    return check_pushes(stage.history(after), CHAIN, DELAY)


@pytest.fixture(params=[MINUTE, 0 * SECOND], ids=["minutes apart", "in one second"])
def paced(stage, request):
    stage.pace = request.param
    return stage


def test_three_linked_pushes_hold(paced):
    pulse_time = paced.authorize()
    pushes = check(paced)
    assert [(push.before, push.head) for _, push in pushes] == [
        (FIRST, ANCHOR),
        (ANCHOR, SOURCE),
        (SOURCE, AUTHORIZATION),
    ]
    assert pushes.authorization.pushed_at == pulse_time - DELAY
    assert len({push.event_sha256 for _, push in pushes}) == 3
    check_quiet(paced.history(), CHAIN, pulse_time, AUTHORIZATION)


@pytest.mark.parametrize("old_payloads", [False, True])
def test_shuffled_and_repeated_events_over_three_pages_change_nothing(stage, old_payloads):
    stage.forge.old_payloads = old_payloads
    for commit in (FIRST, ANCHOR, SOURCE, AUTHORIZATION):
        stage.move(commit)
        stage.forge.add_noise(REPOSITORY, 70)
    orderly = check(stage)
    stage.forge.shuffle, stage.forge.repeat = 7, 40
    assert "events-3.json" in stage.files()
    assert check(stage) == orderly


def test_other_branches_and_tags_do_not_count(stage):
    stage.push(FIRST, ANCHOR)
    for commit, kind in [
        (SOURCE, "push"),
        (AUTHORIZATION, "push"),
        (OTHER, FORCE_PUSH),
        (NO_COMMIT, DELETION),
    ]:
        stage.move(commit, kind, branch="feature/main")
    stage.repository.record("branch_creation", "refs/tags/main", after=ANCHOR)
    stage.push(SOURCE, AUTHORIZATION)
    assert check(stage).source.before == ANCHOR


def test_whatever_came_before_the_anchor_does_not_count(paced):
    paced.push(FIRST, OTHER)
    paced.move(NO_COMMIT, DELETION)
    paced.push(ANOTHER)
    paced.move(ANCHOR, FORCE_PUSH)
    paced.push(SOURCE, AUTHORIZATION)
    assert check(paced).anchor.before == ANOTHER


def test_events_may_be_dated_a_second_after_the_feed(paced):
    paced.authorize()
    for happening in paced.repository.happenings[:-1]:
        happening.event_offset = SECOND
    assert check(paced).authorization.head == AUTHORIZATION


def test_the_repository_may_be_typed_in_another_case(stage):
    stage.authorize()
    chain = replace(CHAIN, repository=REPOSITORY.upper())
    assert check_pushes(stage.history(DELAY), chain, DELAY).anchor.head == ANCHOR


@pytest.mark.parametrize(
    ("pushed", "words"),
    [
        pytest.param([FIRST, ANCHOR, AUTHORIZATION], "no push of its own", id="two commits in one push"),
        pytest.param([FIRST, SOURCE, AUTHORIZATION], "no push of its own", id="anchor inside a push"),
        pytest.param([ANCHOR, SOURCE, AUTHORIZATION], "creation", id="anchor came with the branch"),
        pytest.param([FIRST, ANCHOR, SOURCE], "no push of the authorization", id="never pushed"),
        pytest.param([FIRST, ANCHOR, OTHER, SOURCE, AUTHORIZATION], "did not start", id="sibling source"),
        pytest.param(
            [FIRST, ANCHOR, SOURCE, OTHER, AUTHORIZATION], "did not start", id="sibling authorization"
        ),
        pytest.param(
            [FIRST, ANCHOR, SOURCE, OTHER, ANOTHER, AUTHORIZATION],
            "did not start",
            id="deleted and added again",
        ),
    ],
)
def test_c5_needs_three_linked_pushes(paced, pushed, words):
    paced.push(*pushed)
    with fails("C5", words):
        check(paced)


@pytest.mark.parametrize("commit", CHAIN.commits)
@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("in_events", False, "no public event"), ("repository", "lab/other", "another repository")],
)
def test_c5_needs_each_event(stage, commit, field, value, words):
    stage.authorize()
    setattr(stage.repository.push_of(commit), field, value)
    with fails("C5", words):
        check(stage)


def test_c5_refuses_a_private_push_that_a_token_can_see(stage):
    stage.authorize()
    stage.repository.push_of(ANCHOR).public = False
    stage.clock.advance(DELAY)
    files = fetch_history(replace(stage.services.endpoints, github_token="t"), REPOSITORY, "main")
    with fails("C5", "private"):
        check_pushes(parse_history(files), CHAIN, DELAY)


def test_c5_refuses_an_anchor_over_30_days_old(stage):
    stage.push(FIRST, ANCHOR)
    expiry = window_left(stage.history(), find_push(stage.history(), REPOSITORY, "main", ANCHOR)).expires_at
    stage.push(SOURCE, AUTHORIZATION)
    stage.clock.set(expiry - SECOND)
    check(stage, after=0 * SECOND)
    with fails("C5", "30 days"):
        check(stage, after=SECOND)


def test_c5_refuses_an_anchor_that_stars_have_crowded_out(stage):
    stage.authorize()
    room = window_left(stage.history(), check(stage).anchor).events_left
    assert room == 297
    stage.forge.add_noise(REPOSITORY, room)
    assert window_left(stage.history(), check(stage).anchor).events_left == 0
    stage.forge.add_noise(REPOSITORY, 1)
    with fails("C5", "300 events"):
        check(stage)


def test_an_expired_anchor_is_reported_before_a_late_event(stage):
    stage.push(FIRST, ANCHOR)
    stage.clock.advance(30 * DAY)
    stage.forge.latency = HOUR
    stage.push(SOURCE, AUTHORIZATION)
    with fails("C5", "30 days"):
        check(stage, after=SECOND)


def test_a_late_event_means_wait_for_six_hours_and_then_fails(stage):
    stage.push(FIRST, ANCHOR, SOURCE)
    stage.move(AUTHORIZATION).in_events = False
    with pytest.raises(TooEarly, match="not among GitHub's events") as early:
        check(stage, after=DELAY - SECOND)
    assert early.value.seconds_left == 1
    with fails("C5", "no public event"):
        check(stage, after=SECOND)


RETREATS = {
    "force push away and back": [(SOURCE, 0), (AUTHORIZATION, 0), (OTHER, 1), (AUTHORIZATION, 1)],
    "retired authorization": [(SOURCE, 0), (OTHER, 0), (SOURCE, 1), (AUTHORIZATION, 0)],
    "relabelled source": [(OTHER, 0), (ANCHOR, 1), (SOURCE, 0), (AUTHORIZATION, 0)],
    "repeated attempt": [(SOURCE, 0), (AUTHORIZATION, 0), (ANCHOR, 1), (SOURCE, 0), (AUTHORIZATION, 0)],
    "deleted and created again": [(SOURCE, 0), (NO_COMMIT, 2), (SOURCE, 0), (AUTHORIZATION, 0)],
    "deleted": [(SOURCE, 0), (AUTHORIZATION, 0), (NO_COMMIT, 2)],
    "one more push": [(SOURCE, 0), (AUTHORIZATION, 0), (OTHER, 0)],
}


def act_out(stage, name):
    stage.push(FIRST, ANCHOR)
    for commit, kind in RETREATS[name]:
        stage.move(commit, ("push", FORCE_PUSH, DELETION)[kind])


@pytest.mark.parametrize("name", RETREATS)
def test_c6_refuses_any_other_move(paced, name):
    act_out(paced, name)
    with fails("C6", "another move"):
        check(paced)


@pytest.mark.parametrize("silent", ["in_events", "in_activity"])
@pytest.mark.parametrize("name", ["force push away and back", "deleted"])
def test_c6_needs_only_one_witness_of_another_move(stage, name, silent):
    act_out(stage, name)
    for happening in stage.repository.happenings[4:]:
        setattr(happening, silent, False)
    with fails("C6", "another move"):
        check(stage)


def test_a_reset_to_an_expired_anchor_does_not_renew_it(stage):
    stage.push(FIRST, ANCHOR, OTHER)
    stage.clock.advance(40 * DAY)
    stage.move(ANCHOR, FORCE_PUSH)
    stage.push(SOURCE, AUTHORIZATION)
    with fails("C5", "30 days"):
        check(stage)


def test_c6_refuses_a_forced_source(stage):
    stage.authorize()
    stage.repository.push_of(SOURCE).kind = FORCE_PUSH
    with fails("C6", "fast-forward"):
        check(stage)


def test_c6_waits_for_the_feed_and_then_needs_it(stage):
    stage.push(FIRST, ANCHOR, SOURCE)
    stage.move(AUTHORIZATION).in_activity = False
    with pytest.raises(TooEarly, match="activity feed"):
        check(stage, after=HOUR)
    with fails("C6", "feed lacks"):
        check(stage)


def test_c6_refuses_a_backdated_event(stage):
    stage.authorize()
    stage.repository.push_of(AUTHORIZATION).event_offset = -2 * SECOND
    with fails("C6", "dated before"):
        check(stage)


@pytest.mark.parametrize(("delay", "wait"), [(DELAY, DELAY), (DAY, DAY), (HOUR, DELAY)])
def test_c7_counts_down_by_the_servers_clock(stage, delay, wait):
    stage.authorize()
    with pytest.raises(TooEarly, match="C7") as early:
        check_pushes(stage.history(wait - SECOND), CHAIN, delay)
    assert early.value.seconds_left == 1
    check_pushes(stage.history(SECOND), CHAIN, delay)


@pytest.mark.parametrize("latency", [0 * SECOND, DELAY])
def test_c6_reaches_to_the_last_second_before_the_pulse(stage, latency):
    pulse_time = stage.authorize() + HOUR
    stage.forge.latency = latency
    stage.clock.set(pulse_time - MINUTE - SECOND)
    stage.push(OTHER)
    history = stage.history(MINUTE)
    check_pushes(history, CHAIN, DELAY)
    with fails("C6", "another move"):
        check_quiet(history, CHAIN, pulse_time, OTHER)


def test_a_history_from_before_the_pulse_cannot_show_quiet(stage):
    pulse_time = stage.authorize() + MINUTE
    with pytest.raises(TooEarly, match="before the pulse") as early:
        check_quiet(stage.history(DELAY), CHAIN, pulse_time, AUTHORIZATION)
    assert early.value.seconds_left == 60


@pytest.mark.parametrize("latency", [0 * SECOND, DELAY])
def test_fast_forwards_from_the_pulses_own_second_on_bury_nothing(paced, latency):
    pulse_time = paced.authorize()
    paced.forge.latency = latency
    paced.clock.set(pulse_time)
    paced.move(OTHER)
    paced.move(ANOTHER, "pr_merge")
    history = paced.history()
    check_pushes(history, CHAIN, DELAY)
    for head in (OTHER, ANOTHER):
        check_quiet(history, CHAIN, pulse_time, head)


def test_c1_refuses_a_force_push_after_the_pulse_until_it_is_undone(stage):
    pulse_time = stage.authorize()
    stage.clock.set(pulse_time)
    stage.move(OTHER, FORCE_PUSH)
    with fails("C1", "not by fast-forward"):
        check_quiet(stage.history(), CHAIN, pulse_time, OTHER)
    stage.move(AUTHORIZATION, FORCE_PUSH)
    check(stage)
    check_quiet(stage.history(), CHAIN, pulse_time, AUTHORIZATION)
    stage.push(ANOTHER)
    check_quiet(stage.history(), CHAIN, pulse_time, ANOTHER)


def test_c1_does_not_take_an_event_for_a_fast_forward(stage):
    pulse_time = stage.authorize()
    stage.clock.set(pulse_time)
    stage.move(OTHER, FORCE_PUSH).in_activity = False
    with pytest.raises(TooEarly, match="C1"):
        check_quiet(stage.history(), CHAIN, pulse_time, OTHER)
    with fails("C1", "no fast-forwards"):
        check_quiet(stage.history(DELAY), CHAIN, pulse_time, OTHER)


def test_find_push_waits_for_both_accounts(stage):
    stage.forge.latency, stage.forge.activity_latency = HOUR, SECOND
    stage.push(FIRST, ANCHOR)
    with pytest.raises(TooEarly, match="shows no push"):
        find_push(stage.history(), REPOSITORY, "main", ANCHOR)
    with pytest.raises(TooEarly, match="not among"):
        find_push(stage.history(SECOND), REPOSITORY, "main", ANCHOR)
    assert find_push(stage.history(HOUR), REPOSITORY, "main", ANCHOR).before == FIRST


def test_an_author_learns_of_a_spoiled_chain_before_authorizing(stage):
    stage.push(FIRST, ANCHOR)
    assert check_authorizable(stage.history(), REPOSITORY, "main", ANCHOR).head == ANCHOR
    stage.push(SOURCE)
    assert check_authorizable(stage.history(), REPOSITORY, "main", ANCHOR, SOURCE).head == SOURCE
    stage.push(OTHER)
    stage.move(SOURCE, FORCE_PUSH)
    with fails("C6", "another move"):
        check_authorizable(stage.history(), REPOSITORY, "main", ANCHOR, SOURCE)


def test_an_author_learns_that_the_feed_is_missing_before_authorizing(stage):
    stage.push(FIRST, ANCHOR)
    stage.move(SOURCE).in_activity = False
    with fails("C6", "feed lacks"):
        check_authorizable(stage.history(DELAY), REPOSITORY, "main", ANCHOR, SOURCE)


def test_displaced_heads(stage):
    stage.push(FIRST, OTHER)
    stage.move(ANOTHER, FORCE_PUSH)
    stage.move(NO_COMMIT, DELETION)
    stage.push(ANCHOR, SOURCE)
    assert displaced_heads(stage.history(40 * DAY), "main") == [OTHER, ANOTHER]
