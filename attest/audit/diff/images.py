"""Compares two images by their configuration and their files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from attest.audit.diff.archives import SavedImage, read_archive
from attest.audit.diff.documents import member, only_in
from attest.audit.diff.layers import Node
from attest.audit.diff.topics import Topic
from attest.console import note
from attest.differences import differences
from bootstrap.engine import ANSWER_SECONDS, Engine, find_engine
from bootstrap.errors import BadInput, CannotTell
from bootstrap.image.build import image_tag
from bootstrap.image.store import cache_folder

REFERENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]{0,400}")


@dataclass(frozen=True)
class HeldImage:
    """An image in the local engine's store. Nothing is ever pulled."""

    engine: Engine
    reference: str

    @classmethod
    def find(cls, name: str) -> Self:
        problem = f"there is no file or folder {name}"
        if REFERENCE.fullmatch(name):
            try:
                engine = find_engine()
            except CannotTell:
                problem += ", and no container engine answers"
            else:
                # Docker's containerd store knows the ID that `make image` prints only as this tag.
                for candidate in (name, image_tag(name)):
                    with suppress(CannotTell):
                        question = ("image", "inspect", "--format={{.Id}}", candidate)
                        return cls(engine, engine.ask(*question, timeout=ANSWER_SECONDS))
                problem += f", and {engine.name} holds no such image"
        raise BadInput(problem, advice="Name a bundle, a study's folder, a receipt or an image.")

    def read(self) -> SavedImage:
        note(f"Reading {self.reference[:19]} from {self.engine.name}.")
        # Not the system's temporary folder, which may be held in memory.
        cache_folder().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="diff-", dir=cache_folder()) as folder:
            archive = Path(folder, "image.tar")
            self.engine.ask("save", f"--output={archive}", self.reference)
            return read_archive(archive, self.reference)


def compare_images(left: SavedImage, right: SavedImage) -> list[Topic]:
    return [
        Topic(
            "image ID", [] if left.identity == right.identity else [f"{left.identity} != {right.identity}"]
        ),
        Topic("files", _contents(left.nodes, right.nodes)),
        Topic("file metadata", _metadata(left.nodes, right.nodes)),
        Topic("configuration", map(str, differences(left.configuration, right.configuration))),
        Topic("layers", _layers(left, right)),
    ]


def _contents(left: Mapping[str, Node], right: Mapping[str, Node]) -> Iterator[str]:
    """Changed files come first, because one added folder can fill the screen."""
    for path in sorted(left.keys() & right.keys()):
        if left[path].content != right[path].content:
            yield f"{path}: {left[path].content} != {right[path].content}"
    for path in sorted(left.keys() ^ right.keys()):
        yield only_in(path, left.get(path))


def _metadata(left: Mapping[str, Node], right: Mapping[str, Node]) -> Iterator[str]:
    pairs = [(path, left[path], right[path]) for path in sorted(left.keys() & right.keys())]
    for path, a, b in pairs:
        if a.mode != b.mode:
            yield f"{path}: mode {a.mode:04o} != {b.mode:04o}"
        if a.owner != b.owner:
            yield f"{path}: owner {a.owner} != {b.owner}"
        if a.attributes != b.attributes:
            yield f"{path}: attributes {a.attributes!r} != {b.attributes!r}"
    for path, a, b in pairs:
        if a.modified != b.modified:
            yield f"{path}: modified at {a.modified} != {b.modified} (seconds since 1970)"


def _layers(left: SavedImage, right: SavedImage) -> Iterator[str]:
    if left.layers == right.layers:
        return
    for side, image in (("A", left), ("B", right)):
        if image.layers != member(image.configuration, "rootfs", "diff_ids"):
            yield f"the layers of {side} are not those of its configuration: it is damaged or doctored"
    yield from map(str, differences({"layer": list(left.layers)}, {"layer": list(right.layers)}))
