"""The GitHub client against the forge, with real git where the forge's own record is at stake."""

import random
from dataclasses import replace

import pytest

from attest.custody.pushes import Chain, check_pushes, displaced_heads, parse_history
from attest.rehearsal.services import Answer, Services
from attest.sources import github
from attest.sources.github import fetch_history, list_authorizations
from bootstrap.errors import BadInput, CannotTell, TooEarly
from tests.support.outside import (
    ANCHOR,
    CHAIN,
    DELAY,
    HOUR,
    REPOSITORY,
    START,
    Clone,
    Stage,
    commit_id,
    fails,
)

TOKEN = "ghp_secret"


def fetch_with_token(stage):
    return fetch_history(replace(stage.services.endpoints, github_token=TOKEN), REPOSITORY, "main")


def test_real_pushes_over_tls_make_a_history_that_holds(tmp_path):
    with Services(tmp_path / "with a space", START, tls=True) as services:
        stage = Stage(services)
        clone = Clone(tmp_path / "clone", stage.url, GIT_SSL_CAINFO=str(services.endpoints.ca_bundle))
        # The large file makes git send its push in chunks.
        commits = [clone.commit("file", random.Random(size).randbytes(size)) for size in (1, 2, 2**20 + 9, 3)]
        for commit in commits:
            clone.push(commit)
        clone.push(commits[0], "refs/tags/main")
        chain = Chain(REPOSITORY, "main", *commits[1:])
        assert check_pushes(stage.history(DELAY), chain, DELAY).anchor.before == commits[0]
        clone.git("clone", stage.url, "copy")
        assert clone.git("-C", "copy", "rev-parse", "HEAD") == chain.authorization


def test_the_forge_records_what_real_git_does(stage, tmp_path):
    clone = Clone(tmp_path / "clone", stage.url)
    first, anchor, source, authorization = (clone.commit("file", bytes([number])) for number in range(4))
    for commit in (first, anchor, authorization, source, ""):
        clone.push(commit)
    history = stage.history(DELAY)
    kinds = [move.kind for move in history.moves("main")]
    assert kinds == ["branch_creation", "push", "push", "force_push", "branch_deletion"]
    assert displaced_heads(history, "main") == [authorization, source]
    with fails("C5", "did not start"):
        check_pushes(history, Chain(REPOSITORY, "main", anchor, source, authorization), DELAY)
    Clone(tmp_path / "stranger", stage.url).git("fetch", stage.url, authorization)


def test_authorizations_are_listed_even_if_deleted_or_forced_away(stage, tmp_path, monkeypatch):
    clone, endpoints, path = Clone(tmp_path / "clone", stage.url), stage.services.endpoints, "an #auth?.json"
    first = clone.commit("other", b"")
    added, changed, _, again = (clone.commit(path, content) for content in (b"1", b"2", None, b"3"))
    last = clone.commit("other", b"more")
    clone.push(last)
    clone.push(first)
    monkeypatch.setattr(github, "PAGE_SIZE", 3)
    assert list_authorizations(endpoints, REPOSITORY, last, path) == [again, changed, added]
    assert list_authorizations(endpoints, REPOSITORY, first, path) == []
    with pytest.raises(CannotTell, match="does not serve"):
        list_authorizations(endpoints, REPOSITORY, ANCHOR, path)
    monkeypatch.setattr(github, "COMMIT_PAGES", 1)
    with pytest.raises(CannotTell, match="too many"):
        list_authorizations(endpoints, REPOSITORY, last, path)


def test_a_small_history_costs_two_requests(stage):
    stage.authorize()
    assert sorted(stage.files()) == ["activity-1.json", "events-1.json", "history.json"]
    assert len(stage.forge.requests) == 2


def test_an_event_that_slips_between_pages_is_not_lost(stage):
    stage.authorize()
    stage.forge.add_noise(REPOSITORY, 100)

    def drop_a_star_after_the_first_page(request):
        if request.query.get("page") == "2":
            stage.repository.happenings[-1].in_events = False

    stage.forge.intercept = drop_a_star_after_the_first_page
    assert check_pushes(stage.history(DELAY), CHAIN, DELAY).authorization.head == CHAIN.authorization


def test_the_time_is_that_of_the_first_reply(stage):
    stage.forge.add_noise(REPOSITORY, 101)
    stage.forge.intercept = lambda request: stage.clock.advance(HOUR)
    assert stage.history().server_time == START + HOUR


def test_a_link_past_the_cap_ends_the_events(stage):
    stage.authorize()
    link = f'<{stage.forge.api_url}/repos/{REPOSITORY}/events?per_page=100&page=4>; rel="next"'
    stage.forge.interrupt = [Answer(200, b"[]", {"Link": link})]
    assert len(stage.history().activity) == 4


def test_a_long_feed_is_read_only_as_far_as_asked(stage, monkeypatch):
    monkeypatch.setattr(github, "ACTIVITY_PAGES", 1)
    stage.push(*(commit_id(f"commit {number}") for number in range(350)))
    assert len(stage.history().activity) == 100
    for back_to, count in [(START + 3 * HOUR, 200), (START, 350)]:
        files = fetch_history(stage.services.endpoints, REPOSITORY, "main", back_to)
        assert len(parse_history(files).activity) == count


def test_a_branchs_name_stays_text(stage):
    branch = "a&ref=b#ü/c"
    stage.move(ANCHOR, branch=branch)
    assert len(parse_history(fetch_history(stage.services.endpoints, REPOSITORY, branch)).activity) == 1


@pytest.mark.parametrize("name", ["study", "a/..", "a/b?c", "a/b/c"])
def test_a_bad_repository_name_is_not_sent(services, name):
    with pytest.raises(BadInput, match="owner/name"):
        fetch_history(services.endpoints, name, "main")
    assert services.forge.requests == []


@pytest.mark.parametrize("fetch", [Stage.files, fetch_with_token])
def test_a_private_repository_gets_a_clear_message(stage, fetch):
    stage.repository.private = True
    stage.authorize()
    with pytest.raises(CannotTell, match="is private"):
        fetch(stage)


def test_the_rate_limit_is_reported_and_a_token_lifts_it(stage):
    stage.forge.rate_limit = 3
    stage.files()
    with pytest.raises(TooEarly, match="GITHUB_TOKEN") as early:
        stage.files()
    assert TOKEN.encode() not in b"".join(fetch_with_token(stage).values())
    assert early.value.seconds_left == 3601
    stage.history(HOUR)


def test_a_bad_token_is_named_but_not_shown(stage):
    stage.forge.token = "another"
    with pytest.raises(CannotTell, match="refused the token") as caught:
        fetch_with_token(stage)
    assert TOKEN not in str(caught.value)


def test_a_next_page_on_another_host_is_not_fetched(stage, tmp_path):
    with Services(tmp_path / "elsewhere") as elsewhere:
        stage.forge.interrupt = [Answer(200, b"[]", {"Link": f'<{elsewhere.forge.api_url}>; rel="next"'})]
        with pytest.raises(CannotTell, match="another host"):
            fetch_with_token(stage)
    assert elsewhere.forge.requests == []


PUSH_WITHOUT_PAYLOAD = (
    b'[{"id": "1", "type": "PushEvent", "repo": {"name": "a/b"}, "public": true,'
    b' "created_at": "2026-07-16T06:00:00Z"}]'
)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(200, b"<html>"), "garbled"),
        (Answer(200, PUSH_WITHOUT_PAYLOAD), "garbled"),
        (Answer(200, b"[]", {"Date": None}), "no Date"),
        (Answer(200, b"[]", {"Date": "Fri, 31 Dec 9999 23:59:59 GMT"}), "garbled"),
        (Answer(422), "HTTP 422"),
    ],
)
def test_a_bad_reply_is_no_evidence(stage, answer, words):
    stage.forge.interrupt = [answer]
    with pytest.raises(CannotTell, match=words):
        stage.files()
