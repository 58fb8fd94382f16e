"""An author's whole ceremony, step by step, against local services. The tests drive it too."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import tomlkit

from attest.author.authorize import authorize
from attest.author.clone import Clone
from attest.author.freeze import freeze
from attest.author.keys import generate_key
from attest.author.scaffold import create_repository
from attest.protocol import protocol_in
from attest.rehearsal.services import Services
from bootstrap import names
from bootstrap.__main__ import BLOB
from bootstrap.errors import SealrunError
from bootstrap.repository import Repository

REPOSITORY = "rehearsal/study"
BETWEEN_PUSHES = timedelta(minutes=5)


class StepFailed(SealrunError):
    """The bootstrap has printed its own message."""

    def __init__(self, command: str, exit_code: int):
        super().__init__(f"the rehearsal stopped at `{command}`")
        self.exit_code = exit_code if exit_code in (1, 2, 3) else 3


@dataclass(frozen=True)
class Ceremony:
    services: Services
    clone: Clone

    @property
    def repository(self) -> Repository:
        return self.clone.repository

    def freeze(self) -> str:
        self.services.clock.advance(BETWEEN_PUSHES)
        return freeze(self.clone)

    def authorize(self) -> tuple[str, datetime]:
        self.services.clock.advance(BETWEEN_PUSHES)
        return authorize(self.clone)

    def await_pulse(self, due: datetime) -> None:
        self.services.clock.set(due + timedelta(minutes=2))

    def bootstrap(self, command: str, *options: str) -> None:
        """Pipe the committed blob into an isolated Python, as the Makefile does."""
        workers = [f"--workers={self.clone.workers}"] if self.clone.workers else []
        done = subprocess.run(
            [sys.executable, "-I", "-", command, f"--runner={self.clone.runner}", *workers, *options],
            input=self.repository.git("cat-file", "blob", f"HEAD:{BLOB}"),
            cwd=self.repository.root,
            stdout=subprocess.DEVNULL,
        )
        if done.returncode:
            raise StepFailed(command, done.returncode)


def as_rehearsal(files: Mapping[str, bytes], services: Services) -> dict[str, bytes]:
    """The same studies, marked as a rehearsal and pinned to the local beacon of the same kind."""
    beacon = services.drand if protocol_in(files).beacon.kind == "drand" else services.nist
    document = tomlkit.parse(files[names.PROTOCOL].decode("utf-8-sig"))
    document.pop("freeze", None)
    document.update(
        repository=REPOSITORY, signer="", rehearsal=True, beacon=beacon.pins().model_dump(mode="json")
    )
    kept = {path: content for path, content in files.items() if path != names.AUTHORIZATION}
    return kept | {names.PROTOCOL: tomlkit.dumps(document).encode()}


@contextmanager
def ceremony(
    files: Mapping[str, bytes], services: Services, folder: Path, runner: str, workers: int | None = None
) -> Iterator[Ceremony]:
    """A new repository of `files` whose anchor is public, with a throwaway key."""
    protocol = protocol_in(files)
    generate_key(folder / "key.pem")
    with _environment(_isolated(services) | {"SEALRUN_KEY": str(folder / "key.pem")}):
        repository = create_repository(folder / "study", files, protocol.branch)
        repository.git("remote", "add", "origin", services.forge.create(protocol.repository, protocol.branch))
        # A branch's first push makes no PushEvent, so the anchor is the second.
        for message in ("Start the study", "Anchor the study"):
            repository.git("commit", "--quiet", "--allow-empty", "-m", message)
            repository.git("push", "--quiet", "origin", protocol.branch)
            services.clock.advance(BETWEEN_PUSHES)
            repository.git("add", "--all", "--force")
        yield Ceremony(services, Clone(repository, lambda question: None, runner=runner, workers=workers))


def _isolated(services: Services) -> dict[str, str]:
    """This environment without the author's token, proxy, git settings or real services."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "GITHUB_"))
        and name not in ("SEALRUN_CA_BUNDLE", "SEALRUN_KEY_PASSPHRASE")
    }
    local = ",".join(filter(None, ["127.0.0.1,localhost", kept.get("no_proxy") or kept.get("NO_PROXY")]))
    identity = {"NAME": "Sealrun rehearsal", "EMAIL": "rehearsal@sealrun.invalid"}
    git = {
        f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in identity.items()
    }
    git |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    endpoints = services.endpoints.as_environment()
    if "SEALRUN_CA_BUNDLE" in endpoints:
        git["GIT_SSL_CAINFO"] = endpoints["SEALRUN_CA_BUNDLE"]
    return kept | git | endpoints | {"no_proxy": local, "NO_PROXY": local}


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    saved = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
