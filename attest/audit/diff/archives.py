"""Reads an image from the archive that `podman save` or `docker save` writes, in Docker's or OCI's form."""

import gzip
import os
import posixpath
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from pydantic import JsonValue

from attest.audit.diff.documents import member, read_json
from attest.audit.diff.layers import BoundedHeader, FileSystem, Node
from attest.bundle.files import MAX_JSON_BYTES
from attest.records import sha256
from bootstrap.errors import BadInput

MAX_MEMBERS = 5_000
MAX_LAYERS = 500
MAX_INDEX_DEPTH = 4
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class SavedImage:
    identity: str
    configuration: JsonValue
    layers: Sequence[str]
    """The digests of the layers as they were read, whatever the configuration claims."""
    nodes: Mapping[str, Node]


def read_archive(path: Path, name: str) -> SavedImage:
    try:
        with tarfile.open(path, tarinfo=BoundedHeader) as tar:
            return _Archive(tar).image()
    except Exception as error:  # tarfile, gzip and zlib raise a dozen kinds on damaged bytes
        problem = "it is not a tar archive" if "could not be opened" in str(error) else error
        raise BadInput(
            f"{name} cannot be read as a receipt or a saved image: {problem}",
            advice="Save one image, with `podman save -o FILE IMAGE` or `docker save -o FILE IMAGE`.",
        ) from error


class _Archive:
    def __init__(self, tar: tarfile.TarFile):
        self._tar = tar
        members = list(islice(tar, MAX_MEMBERS + 1))
        if len(members) > MAX_MEMBERS:
            raise ValueError(f"it has over {MAX_MEMBERS:,} members")
        self._members = {posixpath.normpath(entry.name): entry for entry in members}

    def image(self) -> SavedImage:
        configuration_name, layer_names = self._docker() if "manifest.json" in self._members else self._oci()
        if len(layer_names) > MAX_LAYERS:
            raise ValueError(f"it has over {MAX_LAYERS} layers")
        configuration, files = self._read(configuration_name), FileSystem()
        document = read_json(configuration, "its configuration")
        layers = [self._apply(name, files) for name in layer_names]
        return SavedImage(f"sha256:{sha256(configuration)}", document, layers, files.nodes)

    def _docker(self) -> tuple[str, list[str]]:
        manifest = _only(self._json("manifest.json"))
        return str(member(manifest, "Config")), [str(name) for name in _items(member(manifest, "Layers"))]

    def _oci(self) -> tuple[str, list[str]]:
        if "index.json" not in self._members:
            raise ValueError("it has neither manifest.json nor index.json")
        manifest = self._json("index.json")
        for _ in range(MAX_INDEX_DEPTH):
            if (listed := member(manifest, "manifests")) is not None:
                manifest = self._json(_blob(_only(listed)))
        return _blob(member(manifest, "config")), [_blob(item) for item in _items(member(manifest, "layers"))]

    def _apply(self, name: str, files: FileSystem) -> str:
        layer = self._open(name)
        magic = layer.read(len(ZSTD))
        layer.seek(0)
        if magic == ZSTD:
            raise ValueError("a layer is compressed with zstd; load the image, and give its name")
        return files.apply(gzip.GzipFile(fileobj=layer) if magic.startswith(GZIP) else layer)

    def _json(self, name: str) -> JsonValue:
        return read_json(self._read(name), name)

    def _read(self, name: str) -> bytes:
        file = self._open(name)
        if file.seek(0, os.SEEK_END) > MAX_JSON_BYTES:
            raise ValueError(f"{name} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON")
        file.seek(0)
        return file.read()

    def _open(self, name: str) -> IO[bytes]:
        entry = self._members.get(posixpath.normpath(name))
        if not entry or not (file := self._tar.extractfile(entry)):
            raise ValueError(f"it lacks {name}")
        return file


def _items(value: JsonValue) -> list[JsonValue]:
    if not isinstance(value, list | None):
        raise ValueError("its manifest is malformed")
    return value or []


def _only(images: JsonValue) -> JsonValue:
    if len(listed := _items(images)) != 1:
        raise ValueError(f"it holds {len(listed)} images, not one")
    return listed[0]


def _blob(descriptor: JsonValue) -> str:
    return "blobs/" + str(member(descriptor, "digest")).replace(":", "/")
