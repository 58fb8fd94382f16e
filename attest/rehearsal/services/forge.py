"""A stand-in for GitHub: real git over HTTP, and the parts of the REST API that Sealrun reads."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

from pydantic import JsonValue

from attest.custody.history import WINDOW, WINDOW_EVENTS
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.repository import Repository
from attest.rehearsal.services.server import Answer, Request, Service, json_answer

_NOT_FOUND = json_answer({"message": "Not Found"}, 404)
_HOUR = 3600


class Forge(Service):
    """git is served under `url`, and the API under `api_url`.

    latency             how long an event takes to appear; on GitHub, 30 s to 6 h
    activity_latency    the same for the activity feed
    activity_retention  how far back the feed reaches; None is for ever
    old_payloads        give pushes the larger payload that they had until October 2025
    shuffle             a seed by which to disorder the events
    repeat              start each page of events with this many from the page before, as if it had shifted
    rate_limit          how many API requests an hour a caller without a token may make; None is any number
    token               the only token that it accepts; None is any
    repositories        each `Repository` by name, to record happenings, misreport one, or make it private
    """

    def __init__(self, clock: Clock, url: str, folder: Path):
        super().__init__(clock, url)
        self.api_url = f"{url}/api"
        self.latency = timedelta(0)
        self.activity_latency = timedelta(0)
        self.activity_retention: timedelta | None = None
        self.old_payloads = False
        self.shuffle: int | None = None
        self.repeat = 0
        self.rate_limit: int | None = None
        self.token: str | None = None
        self.repositories: dict[str, Repository] = {}
        self._folder = folder
        self._used = 0
        self._reset = 0

    def create(self, repository: str, branch: str = "main") -> str:
        """Make an empty repository "owner/name" with that default branch, and give its git URL."""
        path = self._folder / f"{repository}.git"
        self.repositories[repository] = Repository(repository, path, self.clock, branch)
        return f"{self.url}/{repository}.git"

    def add_noise(self, repository: str, count: int) -> None:
        """Stars, which use up the window of events."""
        for _ in range(count):
            self.repositories[repository].record("WatchEvent")

    def answer(self, request: Request) -> Answer:
        if asked := re.fullmatch(r"/api/repos/([^/]+/[^/]+)/(\w+)/?(.*)", request.path):
            name, resource, path = asked.groups()
            refusal = self._check_caller(request)
            repository = self._find(name, request)
            return refusal or (self._api(repository, resource, path, request) if repository else _NOT_FOUND)
        asked = re.fullmatch(r"/([^/]+/[^/]+)\.git(/.*)", request.path)
        if asked and (repository := self._find(asked[1], request)):
            return repository.serve_git(request, asked[2])
        return _NOT_FOUND

    def _find(self, name: str, request: Request) -> Repository | None:
        found = next(
            (repo for known, repo in self.repositories.items() if known.lower() == name.lower()), None
        )
        return found if found and (not found.private or "authorization" in request.headers) else None

    def _check_caller(self, request: Request) -> Answer | None:
        if credentials := request.headers.get("authorization"):
            accepted = self.token is None or credentials == f"Bearer {self.token}"
            return None if accepted else json_answer({"message": "Bad credentials"}, 401)
        if self.rate_limit is None:
            return None
        now = int(self.clock.now().timestamp())
        if now >= self._reset:
            self._used, self._reset = 0, now + _HOUR
        self._used += 1
        if self._used <= self.rate_limit:
            return None
        figures = {"limit": self.rate_limit, "remaining": 0, "reset": self._reset}
        headers = {f"x-ratelimit-{name}": str(figure) for name, figure in figures.items()}
        return json_answer({"message": "API rate limit exceeded"}, 403, headers)

    def _api(self, repository: Repository, resource: str, path: str, request: Request) -> Answer:
        match resource:
            case "events":
                return self._events(repository, request)
            case "activity":
                return self._activity(repository, request)
            case "commits":
                revision, wanted = request.query.get("sha", "HEAD"), request.query.get("path", ".")
                listed = repository.git("rev-list", "--end-of-options", revision, "--", wanted)
                commits: list[JsonValue] = [{"sha": sha} for sha in listed.stdout.decode().split()]
                return _NOT_FOUND if listed.returncode else self._numbered_page(commits, request)
            case "contents":
                name = f"{request.query.get('ref', 'HEAD')}:{path}"
                blob = repository.git("rev-parse", "--verify", "--end-of-options", name)
                entry = {"type": "file", "path": path, "sha": blob.stdout.decode().strip()}
                return _NOT_FOUND if blob.returncode else json_answer(entry)
        return _NOT_FOUND

    def _events(self, repository: Repository, request: Request) -> Answer:
        if (int(request.query.get("page", 1)) - 1) * _page_size(request) >= WINDOW_EVENTS:
            return json_answer({"message": "Pagination is limited for this resource."}, 422)
        now = self.clock.now()
        events = [
            happening.as_event(self.old_payloads)
            for happening in reversed(repository.happenings)
            if happening.in_events and self.latency <= now - happening.time < WINDOW
            if happening.public or "authorization" in request.headers
        ][:WINDOW_EVENTS]
        if self.shuffle is not None:
            random.Random(self.shuffle).shuffle(events)
        return self._numbered_page(events, request, self.repeat)

    def _activity(self, repository: Repository, request: Request) -> Answer:
        now, ref = self.clock.now(), request.query.get("ref")
        after = int(request.query.get("after", len(repository.happenings) + 1))
        moves = [
            happening
            for happening in reversed(repository.happenings)
            if happening.in_activity and happening.ref.startswith("refs/heads/") and happening.id < after
            if ref in (None, happening.ref, happening.ref.removeprefix("refs/heads/"))
            if self.activity_latency <= now - happening.time <= (self.activity_retention or timedelta.max)
        ]
        shown = moves[: _page_size(request)]
        answer = json_answer([happening.as_activity() for happening in shown])
        return self._linked(answer, request, after=shown[-1].id) if len(moves) > len(shown) else answer

    def _numbered_page(self, items: Sequence[JsonValue], request: Request, overlap: int = 0) -> Answer:
        size, page = _page_size(request), int(request.query.get("page", 1))
        answer = json_answer(items[max((page - 1) * size - overlap, 0) : page * size])
        return self._linked(answer, request, page=page + 1) if len(items) > page * size else answer

    def _linked(self, answer: Answer, request: Request, **position: int) -> Answer:
        link = f'<{self.url}{request.path}?{urlencode({**request.query, **position})}>; rel="next"'
        return replace(answer, headers={**answer.headers, "Link": link})


def _page_size(request: Request) -> int:
    return min(int(request.query.get("per_page", 30)), 100)
