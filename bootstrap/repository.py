"""The author's clone, and its check against the public branch (C1)."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bootstrap import names
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.objects import Objects

NETWORK_SECONDS = 300


def public_url(repository: str) -> str:
    return f"{(os.environ.get('SEALRUN_GITHUB_URL') or 'https://github.com').rstrip('/')}/{repository}.git"


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self:
        try:
            return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")))
        except BadInput as error:
            raise BadInput(
                error.problem, advice="Run this in a study's repository; `attest init` makes one."
            ) from error

    def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        environment: Mapping[str, str] = {},
        timeout: float | None = None,
    ) -> bytes:
        done = subprocess.run(
            ["git", "--no-replace-objects", *arguments],
            cwd=self.root,
            input=stdin,
            env={**os.environ, **environment},
            capture_output=True,
            timeout=timeout,
        )
        if done.returncode:
            raise BadInput(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.git(*arguments, stdin=stdin, environment=environment)).rstrip("\n")

    def ask_forge(self, *arguments: str) -> str:
        """A git command that reads the public repository, and never stops to ask for a password."""
        environment = {"GIT_TERMINAL_PROMPT": "0"}
        if authorities := os.environ.get("SEALRUN_CA_BUNDLE"):
            environment["GIT_SSL_CAINFO"] = authorities
        try:
            return self.git(*arguments, environment=environment, timeout=NETWORK_SECONDS).decode()
        except (BadInput, subprocess.TimeoutExpired) as error:
            raise CannotTell(
                f"the public repository cannot be read: {error}",
                advice="Check the network, and that the repository exists and is public.",
            ) from error

    def head(self) -> str:
        try:
            return self.text("rev-parse", "--verify", "HEAD")
        except BadInput as error:
            raise BadInput(
                "this repository has no commit yet", advice="Commit, and push to a public repository."
            ) from error

    def state(self) -> Path:
        """The folder for what waits between steps."""
        return ignored_folder(self.root / names.STATE)

    def output(self, commit: str) -> Path:
        """Where the run that `commit` authorizes is published by default."""
        return self.root / names.RESULTS / commit[:12]

    def timestamp(self, commit: str) -> Path:
        return self.state() / f"{commit}.tsr"

    def objects(self, commit: str) -> Objects:
        """A commit and its parent in full, and its grandparent without the files' contents."""
        listing = ("rev-list", "--objects", "--no-object-names", "--no-walk", "--ignore-missing")
        wanted = self.git(*listing, commit, f"{commit}~1").split()
        wanted += self.git(*listing, "--filter=blob:none", f"{commit}~2").split()
        return Objects(self.git("cat-file", "--batch", stdin=b"\n".join(sorted(set(wanted))) + b"\n"))

    def earlier_authorizations(self, commit: str) -> list[str]:
        log = (
            "log",
            "--format=%H",
            "--full-history",
            "--no-renames",
            "--no-show-signature",
            "--diff-filter=AM",
        )
        return [
            found for found in self.text(*log, commit, "--", names.AUTHORIZATION).split() if found != commit
        ]

    def changes(self) -> list[str]:
        return self.text("status", "--porcelain", "--untracked-files=all").splitlines()

    def public_head(self, repository: str, branch: str) -> str:
        reference = f"refs/heads/{branch}"
        for line in self.ask_forge("ls-remote", "--", public_url(repository), reference).splitlines():
            if line.endswith(f"\t{reference}"):
                return line.split()[0]
        raise CheckFailed(
            "C1",
            f"{repository} has no public branch {branch}",
            advice=f"Push it, or correct {names.PROTOCOL}.",
        )

    def check_clean(self) -> None:
        """C1: nothing uncommitted could be mistaken for part of the run."""
        if changes := self.changes():
            raise CheckFailed(
                "C1",
                "the working tree is not clean",
                found="; ".join(change.strip() for change in changes[:10]),
                advice="Set the changes aside with `git stash -u`. Do not commit or push them.",
            )

    def check_public(self, commit: str, repository: str, branch: str) -> str:
        """C1: the public branch is at `commit` or descends from it. Returns where the branch is."""
        head = self.public_head(repository, branch)
        if head != commit:
            self.ask_forge("fetch", "--quiet", "--no-tags", "--", public_url(repository), head)
            if self.text("rev-list", "--max-count=1", commit, f"^{head}"):
                raise CheckFailed(
                    "C1",
                    f"HEAD is not on the public branch {branch}",
                    expected=head,
                    found=commit,
                    advice="Check out the public commit. `attest status` says where the study stands.",
                )
        return head


def ignored_folder(folder: Path) -> Path:
    """Make a folder that git never sees, whatever the repository's own ignore rules say."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_whole(folder / ".gitignore", b"*\n")
    return folder


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file so that a crash or a full disk leaves the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
