"""Stores of inputs. A store is a folder that holds each input as SHA256/FILE_NAME."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bootstrap.errors import CannotTell, CheckFailed
from bootstrap.image.lock import Input, lock_of


def cache_folder() -> Path:
    if chosen := os.environ.get("SEALRUN_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sealrun")


def cache_store() -> Path:
    return cache_folder() / "inputs"


@contextmanager
def scratch_folder(name: str) -> Iterator[Path]:
    """An empty folder on disk, for one process at a time. What a killed process left is cleared."""
    folder = cache_folder() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def place(store: Path, item: Input) -> Path:
    return store / item.sha256 / item.file_name


def find(item: Input, stores: Sequence[Path]) -> Path | None:
    places = (place(store, item) for store in [*stores, cache_store()])
    return next((path for path in places if path.is_file()), None)


def find_all(inputs: Iterable[Input], stores: Sequence[Path]) -> dict[Input, Path]:
    found = {item: find(item, stores) for item in inputs}
    if missing := [item.file_name for item, path in found.items() if not path]:
        raise CannotTell(
            f"cannot rebuild the image: {len(missing)} of its inputs are missing",
            expected=", ".join(missing),
            advice="Run `attest fetch`, or use the archive of inputs that came with the bundle.",
        )
    return {item: path for item, path in found.items() if path}


def file_sha256(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def copy_checked(item: Input, origin: Path, target: Path) -> None:
    """Copy an input, whole or not at all. The copy is what is hashed, so a later swap does no harm."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        copy = Path(scratch, item.file_name)
        size = origin.stat().st_size
        found = file_sha256(shutil.copyfile(origin, copy)) if size == item.size else f"{size} bytes"
        if found != item.sha256:
            raise CheckFailed(
                "input",
                f"{item.file_name} is not the file that the lock names",
                expected=f"{item.sha256} ({item.size} bytes)",
                found=found,
                advice=f"Delete {origin} and run `attest fetch`.",
            )
        copy.replace(target)


def archive_inputs(source: Path, destination: Path, stores: Sequence[Path] = ()) -> None:
    """Copy every input of `source`'s image into the store `destination`."""
    for item, origin in find_all(lock_of(source).inputs, stores).items():
        copy_checked(item, origin, place(destination, item))
