"""A repository of the simulated forge: a bare git repository, and what GitHub would remember of it."""

import os
import subprocess
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import urlencode

from pydantic import JsonValue

from attest.custody.history import CREATION, DELETION, FORCE_PUSH, NO_COMMIT, PUSH
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.server import Answer, Request

# As on GitHub, a commit that was force-pushed away can still be fetched by its id.
_SETTINGS = (
    "http.receivepack=true",
    "receive.denyDeleteCurrent=ignore",
    "receive.autogc=false",
    "uploadpack.allowAnySHA1InWant=true",
    "uploadpack.allowFilter=true",
)
_ACTOR: JsonValue = {"id": 1, "login": "rehearsal"}


@dataclass
class Happening:
    """Something that happened. Its fields may be changed, to make the forge misreport it.

    `kind` is a type of the activity feed for a move of `ref`, or else a type of event, such as WatchEvent.
    `event_offset` is added to the time that its event states.
    """

    id: int
    time: datetime
    kind: str
    repository: str
    public: bool
    ref: str = ""
    before: str = NO_COMMIT
    after: str = NO_COMMIT
    in_events: bool = True
    in_activity: bool = True
    event_offset: timedelta = timedelta(0)

    def as_event(self, old_payload: bool) -> JsonValue:
        payload: dict[str, JsonValue] = {"action": "started"}
        kind = self.kind
        if self.kind in (CREATION, DELETION):
            kind = "CreateEvent" if self.kind == CREATION else "DeleteEvent"
            _, group, name = self.ref.split("/", 2)
            payload = {"ref": name, "ref_type": "tag" if group == "tags" else "branch", "pusher_type": "user"}
        elif self.ref:
            kind = "PushEvent"
            payload = {"repository_id": 1, "push_id": self.id, "ref": self.ref}
            payload |= {"head": self.after, "before": self.before}
            if old_payload:
                payload |= {"size": 1, "distinct_size": 1, "commits": [{"sha": self.after, "distinct": True}]}
        return {
            # GitHub's event ids do not follow time, so these do not either.
            "id": str(10**10 + self.id * 2654435761 % 2**32),
            "type": kind,
            "actor": _ACTOR,
            "repo": {"id": 1, "name": self.repository},
            "payload": payload,
            "public": self.public,
            "created_at": _stamp(self.time + self.event_offset),
        }

    def as_activity(self) -> JsonValue:
        return {
            "id": self.id,
            "before": self.before,
            "after": self.after,
            "ref": self.ref,
            "timestamp": _stamp(self.time),
            "activity_type": self.kind,
            "actor": _ACTOR,
        }


class Repository:
    """`happenings` is its whole past, oldest first. While `private`, only a caller with a token sees it."""

    def __init__(self, name: str, path: Path, clock: Clock, branch: str):
        self.name = name
        self.path = path
        self.private = False
        self.happenings: list[Happening] = []
        self._clock = clock
        path.mkdir(parents=True)
        self.git("init", "--bare", "--template=", f"--initial-branch={branch}").check_returncode()

    def record(self, kind: str, ref: str = "", before: str = NO_COMMIT, after: str = NO_COMMIT) -> Happening:
        """Note a happening at the clock's time. A real push does so by itself."""
        number = len(self.happenings) + 1
        happening = Happening(
            number, self._clock.now(), kind, self.name, not self.private, ref, before, after
        )
        self.happenings.append(happening)
        return happening

    def push_of(self, commit: str) -> Happening:
        return next(happening for happening in self.happenings if happening.after == commit)

    def git(self, *arguments: str, data: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
        """Run git here, with none of the caller's settings."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", **variables}
        command = ["git", *settings, *arguments]
        return subprocess.run(command, cwd=self.path, env=environment, input=data, capture_output=True)

    def serve_git(self, request: Request, path: str) -> Answer:
        """Answer git's smart HTTP protocol, and record each ref that a push changes."""
        pushing = path == "/git-receive-pack"
        before = self._refs() if pushing else {}
        output = self.git(
            "http-backend",
            data=request.body,
            GIT_PROJECT_ROOT=str(self.path),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=request.headers.get("git-protocol", ""),
            PATH_INFO=path,
            REQUEST_METHOD=request.method,
            QUERY_STRING=urlencode(request.query),
            CONTENT_TYPE=request.headers.get("content-type", ""),
            CONTENT_LENGTH=str(len(request.body)),
            HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
        ).stdout
        if pushing:
            self._record_changes(before, self._refs())
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head).items())
        return Answer(int(headers.pop("Status", "200").split()[0]), body, headers)

    def _refs(self) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").stdout.decode().splitlines()
        return dict(line.split() for line in lines)

    def _record_changes(self, before: dict[str, str], after: dict[str, str]) -> None:
        for ref in sorted(before | after):
            old, new = before.get(ref, NO_COMMIT), after.get(ref, NO_COMMIT)
            if old != new:
                self.record(self._kind_of_move(old, new), ref, old, new)

    def _kind_of_move(self, old: str, new: str) -> str:
        if NO_COMMIT in (old, new):
            return CREATION if old == NO_COMMIT else DELETION
        return FORCE_PUSH if self.git("merge-base", "--is-ancestor", old, new).returncode else PUSH


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
