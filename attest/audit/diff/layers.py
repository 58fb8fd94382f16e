"""Lists the files that an image's layers add up to. Each layer is streamed, never extracted."""

import hashlib
import io
import posixpath
import tarfile
from collections.abc import Iterator
from typing import IO, NamedTuple

MAX_ENTRIES = 2_000_000
MAX_NAME_TEXT = 256 << 20
MAX_PATH_LENGTH = 4096
MAX_HEADER_BYTES = 1 << 20
MAX_CONTENT_BYTES = 64 << 30
CHUNK = 1 << 16

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
FOLDER = "a folder"
_EXTENSIONS = (
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
)


class Node(NamedTuple):
    content: str
    mode: int
    owner: str
    modified: float
    attributes: str


class BoundedHeader(tarfile.TarInfo):
    """tarfile would read an extended header of any size into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size < 0 or (self.type in _EXTENSIONS and self.size > MAX_HEADER_BYTES):
            raise ValueError(f"a tar header is damaged, or over {MAX_HEADER_BYTES >> 20} MiB")
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member


class _Digesting(io.RawIOBase):
    def __init__(self, stream: IO[bytes] | io.BufferedIOBase, most: int):
        self._stream, self._most = stream, most
        self.digest, self.length = hashlib.sha256(), 0

    def read(self, size: int = CHUNK) -> bytes:
        data = self._stream.read(size)
        self.digest.update(data)
        self.length += len(data)
        if self.length > self._most:
            raise ValueError(f"its layers are over the limit of {MAX_CONTENT_BYTES >> 30} GiB")
        return data

    def finish(self) -> str:
        while self.read():
            pass
        return self.digest.hexdigest()


class FileSystem:
    """Raises ValueError past a limit, and whatever tarfile raises on damaged bytes."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._entries = self._name_text = self._content_bytes = self._layer_bytes = 0

    def apply(self, layer: IO[bytes] | io.BufferedIOBase) -> str:
        """Lay an uncompressed layer over the earlier ones, and return its digest."""
        stream = _Digesting(layer, MAX_CONTENT_BYTES - self._layer_bytes)
        added: dict[str, Node] = {}
        emptied, removed = set(), set()
        with tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK, tarinfo=BoundedHeader) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                self._count(member)
                path = _absolute(member.name)
                folder, name = posixpath.split(path)
                if name == OPAQUE:
                    emptied.add(folder)
                elif name.startswith(WHITEOUT):
                    removed.add(posixpath.join(folder, name.removeprefix(WHITEOUT)))
                elif name:
                    target = _absolute(member.linkname)
                    twin = (added.get(target) or self.nodes.get(target)) if member.islnk() else None
                    added[path] = twin or _node(archive, member)
        emptied |= removed | {
            path for path, node in added.items() if node.content != FOLDER and self._is_folder(path)
        }
        if emptied:
            self.nodes = {
                path: node
                for path, node in self.nodes.items()
                if path not in removed and emptied.isdisjoint(_folders_above(path))
            }
        self.nodes |= added
        digest = stream.finish()
        self._layer_bytes += stream.length
        return f"sha256:{digest}"

    def _is_folder(self, path: str) -> bool:
        return path in self.nodes and self.nodes[path].content == FOLDER

    def _count(self, member: tarfile.TarInfo) -> None:
        self._entries += 1
        self._name_text += len(member.name) + len(member.linkname) + len(str(member.pax_headers))
        self._content_bytes += max(member.size, 0)
        if self._entries > MAX_ENTRIES or self._content_bytes > MAX_CONTENT_BYTES:
            raise ValueError(
                f"it is over the limit of {MAX_ENTRIES:,} files or {MAX_CONTENT_BYTES >> 30} GiB"
            )
        if len(member.name) > MAX_PATH_LENGTH or self._name_text > MAX_NAME_TEXT:
            raise ValueError(
                f"its paths are over {MAX_PATH_LENGTH:,} letters, or {MAX_NAME_TEXT >> 20} MiB in all"
            )


def _node(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Node:
    if member.isreg() and (file := archive.extractfile(member)):
        content = f"{member.size:,} bytes, sha256 {_Digesting(file, member.size).finish()}"
    elif member.issym() or member.islnk():
        content = f"a {'link' if member.issym() else 'hard link'} to {member.linkname}"
    elif member.isdir():
        content = FOLDER
    else:
        content = f"a special file ({member.type.decode('latin-1')}, {member.devmajor}, {member.devminor})"
    attributes = sorted(f"{key}={value}" for key, value in member.pax_headers.items() if ".xattr." in key)
    return Node(
        content, member.mode & 0o7777, f"{member.uid}:{member.gid}", member.mtime, " ".join(attributes)
    )


def _absolute(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))


def _folders_above(path: str) -> Iterator[str]:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path
