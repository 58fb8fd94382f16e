"""Git objects as `git cat-file --batch` prints them: checked, listed and exported.

The bootstrap, the job and the auditor all read the source through this file, so they see the same tree.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bootstrap.errors import BadInput

MAX_ENTRIES = 100_000
MAX_DEPTH = 64
MAX_SOURCE_BYTES = 512 << 20

FOLDER, EXECUTABLE, SUBMODULE = "40000", "100755", "160000"

_HEADER = re.compile(rb"([0-9a-f]{40}) (commit|tree|blob) ([0-9]{1,12})\n")
_COMMIT = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)author ")
_ENTRY = re.compile(rb"([0-7]{5,6}) ([^/\0]{1,255})\0(.{20})", re.DOTALL)


class Entry(NamedTuple):
    mode: str
    id: str


def object_id(kind: str, content: bytes) -> str:
    return hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).hexdigest()


class Objects:
    """A set of git objects, each of which has the ID that it claims."""

    def __init__(self, batch: bytes):
        self.batch = batch
        self._objects: dict[tuple[str, str], bytes] = {}
        position = 0
        while position < len(batch):
            if not (header := _HEADER.match(batch, position)):
                raise BadInput(f"the git objects are damaged at byte {position}")
            name, kind, end = header[1].decode(), header[2].decode(), header.end() + int(header[3])
            content = batch[header.end() : end]
            if object_id(kind, content) != name or batch[end : end + 1] != b"\n":
                raise BadInput(f"the git object {name} is damaged")
            self._objects[kind, name] = content
            position = end + 1

    def read(self, kind: str, name: str) -> bytes:
        if (kind, name) not in self._objects:
            raise BadInput(f"the git {kind} {name} is missing", advice="Use a full clone, not a shallow one.")
        return self._objects[kind, name]

    def tree(self, commit: str) -> str:
        return self._commit(commit)[1].decode()

    def parents(self, commit: str) -> list[str]:
        return self._commit(commit)[2].decode().split()[1::2]

    def entries(self, commit: str) -> dict[str, Entry]:
        """Everything in a commit but its folders, by path."""
        found: dict[str, Entry] = {}
        for path, entry in self._walk(self.tree(commit), ""):
            if path in found:
                raise BadInput(f"commit {commit} holds {path!r} twice")
            if len(found) >= MAX_ENTRIES:
                raise BadInput(f"commit {commit} holds more than {MAX_ENTRIES:,} files and folders")
            found[path] = entry
        return {path: entry for path, entry in found.items() if entry.mode != FOLDER}

    def files(self, commit: str) -> dict[str, bytes]:
        """What a run sees of a commit. A link is a plain file here, and a submodule is left out.

        Committed bytecode is left out too: Python would run it in place of the source that people read.
        """
        files = {
            path: self.read("blob", entry.id)
            for path, entry in self.entries(commit).items()
            if entry.mode != SUBMODULE and "__pycache__" not in path.split("/")
        }
        if sum(map(len, files.values())) > MAX_SOURCE_BYTES:
            raise BadInput(
                f"commit {commit} holds more than {MAX_SOURCE_BYTES >> 20} MiB",
                advice="Keep large data out of git, and declare it as a study's input.",
            )
        return files

    def export(self, commit: str, folder: Path) -> None:
        write_files(self.files(commit), folder)
        for path, entry in self.entries(commit).items():
            if entry.mode == EXECUTABLE and (folder / path).exists():
                (folder / path).chmod(0o755)

    def _commit(self, commit: str) -> re.Match[bytes]:
        if not (match := _COMMIT.match(self.read("commit", commit))):
            raise BadInput(f"the git commit {commit} is malformed")
        return match

    def _walk(self, tree: str, prefix: str) -> Iterator[tuple[str, Entry]]:
        if prefix.count("/") > MAX_DEPTH:
            raise BadInput(f"the source nests folders more than {MAX_DEPTH} deep")
        content, position = self.read("tree", tree), 0
        while position < len(content):
            match = _ENTRY.match(content, position)
            if not match or match[2].lower() in (b".", b"..", b".git"):
                raise BadInput(f"the git tree {tree} is malformed, or names a path outside the source")
            path = prefix + match[2].decode(errors="surrogateescape")
            entry = Entry(match[1].decode().lstrip("0"), match[3].hex())
            yield path, entry
            if entry.mode == FOLDER:
                yield from self._walk(entry.id, path + "/")
            position = match.end()


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
