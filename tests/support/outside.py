"""The simulated services, and a short way to act out a study's pushes on them."""

import hashlib
import json
import os
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import strategies as st

from attest.custody.history import CREATION, NO_COMMIT, PUSH
from attest.custody.pushes import Chain, parse_history
from attest.rehearsal.services import Services
from attest.sources import http
from attest.sources.github import fetch_history
from bootstrap.errors import CheckFailed

START = datetime(2026, 7, 16, 6, tzinfo=UTC)
SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=seconds) for seconds in (1, 60, 3600, 86400))
DELAY = 6 * HOUR
REPOSITORY = "lab/study"


def commit_id(label):
    return hashlib.sha1(label.encode()).hexdigest()


FIRST, ANCHOR, SOURCE, AUTHORIZATION, OTHER, ANOTHER = map(commit_id, "123456")
CHAIN = Chain(REPOSITORY, "main", ANCHOR, SOURCE, AUTHORIZATION)

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(
        [2**53 - 1, 2**64, "\ud800", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "2026-01-01"]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "RETRY_PAUSES", (0.0, 0.0))
    with Services(tmp_path / "services", START) as running:
        yield running


@pytest.fixture
def stage(services):
    return Stage(services)


@contextmanager
def fails(check, words):
    with pytest.raises(CheckFailed) as caught:
        yield
    assert caught.value.check == check, caught.value
    assert words in caught.value.problem
    assert caught.value.advice


@st.composite
def damaged(draw, data):
    """The bytes with a short stretch replaced, or other bytes altogether."""
    start = draw(st.integers(0, len(data)))
    patch = draw(st.binary(max_size=3))
    return draw(st.sampled_from([data[:start] + patch + data[start + len(patch) :], data[:start], patch]))


@st.composite
def with_one_value_replaced(draw, data):
    root = node = json.loads(data)
    while True:
        key = draw(st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and draw(st.integers(0, 5))):
            node[key] = draw(JSON_VALUES)
            return json.dumps(root).encode()
        node = node[key]


class Stage:
    """A repository on the forge whose moves are recorded directly, `pace` apart."""

    def __init__(self, services):
        self.services, self.clock, self.forge = services, services.clock, services.forge
        self.url = self.forge.create(REPOSITORY)
        self.repository = self.forge.repositories[REPOSITORY]
        self.heads = {}
        self.pace = MINUTE

    def move(self, commit, kind=PUSH, branch="main"):
        self.clock.advance(self.pace)
        before, self.heads[branch] = self.heads.get(branch, NO_COMMIT), commit
        kind = CREATION if before == NO_COMMIT else kind
        return self.repository.record(kind, f"refs/heads/{branch}", before, commit)

    def push(self, *commits):
        for commit in commits:
            self.move(commit)

    def authorize(self):
        """Make the three pushes, and give the earliest time for the pulse."""
        self.push(FIRST, ANCHOR, SOURCE, AUTHORIZATION)
        return self.clock.now() + DELAY

    def files(self):
        return fetch_history(self.services.endpoints, REPOSITORY, "main")

    def history(self, after=timedelta(0)):
        self.clock.advance(after)
        return parse_history(self.files())


class Clone:
    """A real working copy."""

    def __init__(self, path, url, **variables):
        self.path, self.url = path, url
        self.environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **variables}
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        done = subprocess.run(command, cwd=self.path, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, name, content):
        """Write a file, or delete it if `content` is None."""
        if content is None:
            (self.path / name).unlink()
        else:
            (self.path / name).write_bytes(content)
        self.git("add", name)
        self.git("commit", "--message", name)
        return self.git("rev-parse", "HEAD")

    def push(self, commit, ref="refs/heads/main"):
        self.git("push", "--force", self.url, f"{commit}:{ref}")
