"""What GitHub says later about a study's pushes."""

import pytest

from attest.custody.history import DELETION, FORCE_PUSH, NO_COMMIT
from attest.custody.pushes import confirm_online
from bootstrap.errors import CannotTell, TooEarly
from tests.support.outside import (
    ANCHOR,
    AUTHORIZATION,
    CHAIN,
    DAY,
    DELAY,
    FIRST,
    HOUR,
    OTHER,
    REPOSITORY,
    SECOND,
    SOURCE,
    START,
    fails,
)


@pytest.fixture(params=[DAY, 400 * DAY], ids=["events live", "events expired"])
def confirm(stage, request):
    return lambda pulse_time: confirm_online(stage.history(request.param), CHAIN, pulse_time, DELAY)


def test_nothing_after_the_pulse_matters(stage, confirm):
    pulse_time = stage.authorize()
    stage.clock.set(pulse_time)
    stage.move(ANCHOR, FORCE_PUSH)
    stage.push(SOURCE, AUTHORIZATION)
    stage.move(NO_COMMIT, DELETION)
    confirm(pulse_time)


def test_the_delay_holds_to_the_second(stage, confirm):
    pulse_time = stage.authorize()
    confirm(pulse_time)
    with fails("C10", "too soon"):
        confirm(pulse_time - SECOND)


def test_the_feeds_earlier_second_refuses_nothing(stage, confirm):
    pulse_time = stage.authorize() + SECOND
    stage.repository.push_of(AUTHORIZATION).event_offset = SECOND
    confirm(pulse_time)


def test_a_history_that_was_made_up_around_a_past_pulse_fails(stage, confirm):
    stage.authorize()
    with fails("C10", "too soon"):
        confirm(START - 100 * DAY)


def test_commits_that_were_never_pushed_fail(stage, confirm):
    stage.push(FIRST, OTHER)
    with fails("C5", "no push of its own"):
        confirm(START + 12 * HOUR)


def test_a_retired_attempt_fails(stage, confirm):
    stage.push(FIRST, ANCHOR, SOURCE, OTHER)
    stage.move(SOURCE, FORCE_PUSH)
    stage.push(AUTHORIZATION)
    with fails("C6", "another move"):
        confirm(stage.clock.now() + DELAY)


def test_pushes_that_were_private_fail_while_their_events_would_be_there(stage):
    stage.repository.private = True
    pulse_time = stage.authorize()
    stage.repository.private = False
    with fails("C5", "no public event"):
        confirm_online(stage.history(DAY), CHAIN, pulse_time, DELAY)


def test_live_events_show_that_the_pushes_were_public(stage):
    pulse_time = stage.authorize()
    assert confirm_online(stage.history(DAY), CHAIN, pulse_time, DELAY)


def test_the_feed_stands_in_for_events_that_were_crowded_out(stage):
    pulse_time = stage.authorize()
    stage.forge.add_noise(REPOSITORY, 299)
    assert not confirm_online(stage.history(DAY), CHAIN, pulse_time, DELAY)


@pytest.mark.parametrize("kept", [0, 2])
def test_a_feed_that_no_longer_reaches_back_accuses_nobody(stage, kept):
    pulse_time = stage.authorize()
    stage.forge.activity_retention = 90 * DAY + kept * 50 * SECOND
    with pytest.raises(CannotTell, match="no longer reaches back"):
        confirm_online(stage.history(90 * DAY + SECOND), CHAIN, pulse_time, DELAY)


def test_a_feed_that_starts_with_the_anchor_is_enough(stage):
    pulse_time = stage.authorize()
    stage.repository.push_of(FIRST).in_activity = False
    confirm_online(stage.history(90 * DAY), CHAIN, pulse_time, DELAY)


def test_a_feed_that_spans_the_window_without_the_anchor_fails(stage):
    stage.move(FIRST).in_activity = False
    stage.push(OTHER)
    with fails("C5", "no push of its own"):
        confirm_online(stage.history(90 * DAY), CHAIN, START + 31 * DAY, DELAY)


def test_a_pulse_in_the_future_cannot_be_confirmed(stage):
    pulse_time = stage.authorize()
    with pytest.raises(TooEarly):
        confirm_online(stage.history(HOUR), CHAIN, pulse_time, DELAY)
