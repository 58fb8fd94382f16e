"""The author's clone, where a commit is drafted aside and pushed, and the branch is then guarded."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from attest.bundle.signature import unlock
from attest.console import note
from attest.protocol import Protocol
from bootstrap import names
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.key import KeyFile, check_outside, key_path
from bootstrap.objects import write_files
from bootstrap.repository import Repository, write_whole
from bootstrap.stages import CONTAINER

PRE_PUSH_HOOK = f"""#!/bin/sh
# Written by Sealrun. It does nothing unless an authorized run is waiting.
hold={names.STATE}/{names.PUSH_HOLD}
[ -f "$hold" ] && grep -qF " $(cat "$hold") " || exit 0
echo "error: a push to this branch before the pulse would spoil the authorized run (C6)." >&2
echo "  next: Run 'make official-run' first. To push all the same, add --no-verify." >&2
exit 1
"""


@dataclass(frozen=True)
class Clone:
    repository: Repository
    confirm: Callable[[str], None]
    """Asks a question, and raises unless the answer is yes."""
    key: Path | None = None
    runner: str = CONTAINER
    workers: int | None = None

    def public_key(self, signer: str) -> Ed25519PublicKey:
        """The author's public key, once the private one has proved to open and to be `signer`'s."""
        check_outside(key_path(self.key), self.repository.root)
        return unlock(KeyFile.read(key_path(self.key)), signer).public_key()

    def origin(self, protocol: Protocol) -> str:
        """The `owner/name` that a push goes to, which must be the protocol's if it names one."""
        remotes = self.repository.text("remote").split()
        url = self.repository.text("remote", "get-url", "--push", "origin") if "origin" in remotes else ""
        if not (match := re.search(r"[:/]([^/:]+/[^/:]+?)(\.git)?/?$", url)):
            raise BadInput(
                "the remote `origin` is not a GitHub repository",
                advice="Create a public one, then `git remote add origin ADDRESS` and push.",
            )
        if protocol.repository and match[1].lower() != protocol.repository.lower():
            raise BadInput(
                f"`origin` is not the repository in {names.PROTOCOL}",
                expected=protocol.repository,
                found=match[1],
                advice="Correct one of them.",
            )
        return protocol.repository or match[1]

    def public_tip(self, repository: str, branch: str) -> str:
        """HEAD, which must be the public branch's tip, or the next push would carry more than one commit."""
        public, head = self.repository.public_head(repository, branch), self.repository.head()
        if head != public:
            raise CheckFailed(
                "C1",
                f"HEAD is not the tip of the public branch {branch}",
                expected=public,
                found=head,
                advice=f"Push or pull first. `git reset origin/{branch}` also does it, and keeps your files.",
            )
        return head

    def draft_tree(self, replaced: Mapping[str, bytes], *, with_changes: bool = False) -> str:
        """HEAD's tree with `replaced` files. It has an index of its own, so the clone stays as it is."""
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            if with_changes:
                # Starting from the real index keeps files that were added in spite of an ignore rule.
                self.repository.git("read-tree", self.repository.text("write-tree"), environment=index)
                self.repository.git("add", "--all", environment=index)
                self.repository.git("update-index", "--force-remove", names.AUTHORIZATION, environment=index)
            else:
                self.repository.git("read-tree", "HEAD", environment=index)
            for path, content in replaced.items():
                blob = self.repository.text("hash-object", "-w", "--stdin", stdin=content)
                self.repository.git(
                    "update-index", "--add", "--cacheinfo", "100644", blob, path, environment=index
                )
            return self.repository.text("write-tree", environment=index)

    def draft_commit(self, tree: str, parent: str, message: str) -> str:
        return self.repository.text("commit-tree", "-p", parent, "-m", message, tree)

    def push(
        self,
        commit: str,
        repository: str,
        branch: str,
        written: Mapping[str, bytes],
        within: timedelta | None = None,
    ) -> None:
        """Publish a drafted commit. The clone follows only once the public branch is seen to have it."""
        reference, parent = f"refs/heads/{branch}", self.repository.text("rev-parse", f"{commit}^")
        refusal = f"the push did not reach {repository}"
        try:
            lease = f"--force-with-lease={reference}:{parent}"
            self.repository.git(
                "push",
                "--no-follow-tags",
                lease,
                "origin",
                f"{commit}:{reference}",
                timeout=within.total_seconds() if within else None,
            )
        except BadInput as error:
            refusal = error.problem  # It may have arrived all the same.
        except subprocess.TimeoutExpired:
            refusal = "the push took too long, and was stopped"
        try:
            arrived = self.repository.public_head(repository, branch) == commit
        except CannotTell as error:
            raise CannotTell(
                f"it is not known whether {commit[:12]} was pushed: {error.problem}",
                advice="Run `git pull --autostash`, and then `attest status`.",
            ) from error
        if not arrived:
            raise CannotTell(refusal, advice="Nothing has changed. Mend the cause and try again.")
        self.repository.git("reset", "--quiet", commit)
        write_files(written, self.repository.root)

    def hold_pushes(self, branch: str) -> None:
        """Make git refuse pushes to the branch until the run is published. An author's own hook stays."""
        write_whole(self.repository.state() / names.PUSH_HOLD, f"refs/heads/{branch}".encode())
        hook = self.repository.root / self.repository.text("rev-parse", "--git-common-dir") / "hooks/pre-push"
        if not hook.exists():
            write_files({hook.name: PRE_PUSH_HOOK.encode()}, hook.parent)
            hook.chmod(0o755)
        active = self.repository.root / self.repository.text("rev-parse", "--git-path", "hooks/pre-push")
        if not active.is_file() or active.read_bytes() != PRE_PUSH_HOOK.encode():
            note(
                f"  This clone has git hooks of its own, so nothing will stop a push to {branch}. Take care."
            )
