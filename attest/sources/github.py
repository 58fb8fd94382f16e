"""GitHub's REST API: a branch's public history, and the commits that wrote a file."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from urllib.parse import quote, urlencode

from attest.custody.history import (
    INDEX_FILE,
    WINDOW_EVENTS,
    HistoryIndex,
    ListedActivity,
    ListedEvent,
    parse_history,
    parse_page,
)
from attest.custody.replies import Reply, parse_time
from attest.protocol import REPOSITORY_NAME
from attest.records import CommitId, readable
from attest.sources.endpoints import TOKEN_VARIABLE, Endpoints
from attest.sources.http import Response, fetch, garbled_is_unknown, same_origin
from bootstrap.errors import BadInput, CannotTell, CheckFailed

PAGE_SIZE = 100
PAGE_BYTES = 16 * 2**20
EVENT_PASSES = 3
ACTIVITY_PAGES = 10
MAX_ACTIVITY_PAGES = 200
COMMIT_PAGES = 10

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class _Commit(Reply):
    sha: CommitId


def fetch_history(
    endpoints: Endpoints, repository: str, branch: str, back_to: datetime | None = None
) -> dict[str, bytes]:
    """The events, and the branch's last 1,000 moves, or as many more as it takes to pass `back_to`."""
    api = _Repository(endpoints, repository)
    # The feed comes second, so that it is at least as new as the events.
    server_time, event_pages = _event_pages(api)
    events = {f"events-{number}.json": page for number, page in enumerate(event_pages, 1)}
    feed = {
        f"activity-{number}.json": page for number, page in enumerate(_feed_pages(api, branch, back_to), 1)
    }
    with garbled_is_unknown(api.url):
        try:
            index = HistoryIndex(
                version=1, server_time=server_time.isoformat(), events=tuple(events), activity=tuple(feed)
            )
            files = {INDEX_FILE: readable(index), **events, **feed}
            history = parse_history(files)
        except (CheckFailed, ValueError) as error:
            raise BadInput(str(error).splitlines()[0]) from error
    # With a token, GitHub answers for a private repository too.
    if history.events and not any(event.public for event in history.events):
        raise api.not_public()
    return files


def list_authorizations(endpoints: Endpoints, repository: str, commit: str, path: str) -> list[str]:
    """The commits reachable from `commit` that added or changed `path`, newest first."""
    api = _Repository(endpoints, repository)
    touched: list[str] = []
    for number, page in enumerate(api.pages("commits", sha=commit, path=path), 1):
        if page.status in (404, 422):
            raise CannotTell(
                f"GitHub does not serve commit {commit} of {repository}",
                advice="It may have been purged after a force push, or the repository may be private.",
            )
        if page.next_page and number == COMMIT_PAGES:
            raise CannotTell(f"more than {COMMIT_PAGES * PAGE_SIZE} commits touch {path}, too many to list")
        with garbled_is_unknown(page.url):
            touched += [listed.sha for listed in parse_page(_Commit, page.content(), "the list of commits")]
    # The list also holds the commits that deleted the file.
    return [sha for sha in dict.fromkeys(touched) if api.has_file(sha, path)]


class _Repository:
    def __init__(self, endpoints: Endpoints, name: str):
        if not re.fullmatch(REPOSITORY_NAME, name):
            raise BadInput("that is not a repository's name", expected="owner/name", found=name)
        self.endpoints = endpoints
        self.name = name
        self.url = f"{endpoints.github_api}/repos/{name}"

    def get(self, url: str) -> Response:
        token = self.endpoints.github_token
        response = fetch(self.endpoints, url, headers=_HEADERS, token=token, max_bytes=PAGE_BYTES)
        if response.status == 401 and token:
            raise CannotTell(
                f"GitHub refused the token in {TOKEN_VARIABLE}",
                advice="Renew it or unset it: a public repository needs none.",
            )
        return response

    def pages(self, resource: str, **query: str) -> Iterator[Response]:
        url: str | None = f"{self.url}/{resource}?{urlencode({**query, 'per_page': PAGE_SIZE})}"
        while url:
            if not same_origin(url, self.url):
                raise CannotTell(
                    f"the next page of {resource} is on another host, and was not fetched",
                    advice="Point SEALRUN_GITHUB_API at the address that the server uses in its links.",
                )
            page = self.get(url)
            yield page
            url = page.next_page

    def has_file(self, commit: str, path: str) -> bool:
        response = self.get(f"{self.url}/contents/{quote(path)}?{urlencode({'ref': commit})}")
        return response.status != 404 and bool(response.content())

    def not_public(self) -> CannotTell:
        return CannotTell(
            f"{self.name} is private, or does not exist",
            advice="Check the name. Only pushes that were made while the repository was public count.",
        )


def _event_pages(api: _Repository) -> tuple[datetime, list[bytes]]:
    """An event can slip between two pages while they shift, so read them until a pass brings nothing new."""
    server_time: datetime | None = None
    kept: list[bytes] = []
    seen: set[str] = set()
    for _ in range(EVENT_PASSES):
        known, number = len(seen), 0
        for number, page in enumerate(islice(api.pages("events"), WINDOW_EVENTS // PAGE_SIZE + 1), 1):
            if page.status == 404:
                raise api.not_public()
            if page.status == 422 and number > 1:
                break
            with garbled_is_unknown(page.url):
                ids = {event.id for event in parse_page(ListedEvent, page.content(), "the list of events")}
            if not kept:
                server_time = page.date
            if not kept or ids - seen:
                kept.append(page.body)
            seen |= ids
        if number == 1 or len(seen) == known:
            break
    if server_time is None:
        raise CannotTell(
            "GitHub's reply has no Date header, and no other clock counts",
            advice="A proxy may have removed it. Try again without one.",
        )
    return server_time, kept


def _feed_pages(api: _Repository, branch: str, back_to: datetime | None) -> Iterator[bytes]:
    pages = islice(api.pages("activity", ref=f"refs/heads/{branch}"), MAX_ACTIVITY_PAGES)
    for number, page in enumerate(pages, 1):
        with garbled_is_unknown(page.url):
            entries = parse_page(ListedActivity, page.content(), "the activity feed")
        yield page.body
        if number >= ACTIVITY_PAGES and (
            back_to is None or any(parse_time(entry.timestamp) < back_to for entry in entries)
        ):
            return
