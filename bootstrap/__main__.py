"""The start of every official run:

    git cat-file blob HEAD:bootstrap/__main__.py | python3 -I - official-run

It loads the rest of the bootstrap from the same commit's objects, so nothing in the working tree and no
installed copy of Sealrun takes part. `bootstrap/official.py` tells the rest.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from types import CodeType
from typing import NoReturn

BLOB = "bootstrap/__main__.py"


def refuse(problem: str) -> NoReturn:
    sys.exit(
        f"error: C1 failed: {problem}\n  next: In a clean clone, use `make receipt` or `make official-run`."
    )


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", "--no-replace-objects", *arguments], capture_output=True)
    if done.returncode:
        refuse(done.stderr.decode(errors="replace").strip())
    return done.stdout


def start(running: CodeType) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        refuse("the bootstrap needs Python 3.11 or later")
    if not sys.flags.isolated or sys.argv[0] != "-":
        refuse("the bootstrap was not piped into `python3 -I -`")
    commit = git("rev-parse", "--verify", "HEAD").decode().strip()
    # Standard input is used up by now, but code objects compare by value.
    if running != compile(git("cat-file", "blob", f"{commit}:{BLOB}"), "<stdin>", "exec"):
        refuse(f"the running bootstrap is not the committed {BLOB}")
    with tempfile.TemporaryDirectory(prefix="sealrun-") as folder:
        listing = git("ls-tree", "-rz", "--full-tree", "--name-only", commit, "bootstrap")
        for name in listing.decode().split("\0"):
            if name.endswith(".py"):
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(git("cat-file", "blob", f"{commit}:{name}"))
        sys.path.insert(0, folder)
        return int(importlib.import_module("bootstrap.commands").main(commit, sys.argv[1:]))


if __name__ == "__main__":
    sys.exit(start(sys._getframe().f_code))
