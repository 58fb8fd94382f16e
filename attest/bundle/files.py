"""Reads a folder of evidence, which may be a stranger's, once and within stated limits."""

import os
import stat
from pathlib import Path

from attest.records import Files
from bootstrap.errors import BadInput, CheckFailed

MAX_ENTRIES = 10_000
MAX_DEPTH = 8
MAX_JSON_BYTES = 64 << 20
MAX_TOTAL_BYTES = 2 << 30


def read_folder(folder: Path) -> dict[str, bytes]:
    """Every file under `folder`, by relative path. What is hashed is then what is parsed."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder", advice="Name a bundle's folder.")
    sizes = _measure(folder)
    for name, size in sizes.items():
        if name.endswith(".json") and size > MAX_JSON_BYTES:
            raise CheckFailed("files", f"{name} is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON")
    if sum(sizes.values()) > MAX_TOTAL_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise CheckFailed(
            "files", f"the files are over the limit of {MAX_TOTAL_BYTES >> 30} GiB; the largest is {largest}"
        )
    return {name: (folder / name).read_bytes() for name in sorted(sizes)}


def within(files: Files, folder: str) -> dict[str, bytes]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}


def required(files: Files, name: str) -> bytes:
    if name not in files:
        raise CheckFailed("files", f"{name} is missing", advice="Get a whole copy of the bundle.")
    return files[name]


def _measure(folder: Path) -> dict[str, int]:
    sizes: dict[str, int] = {}
    pending, entries = [""], 0
    while pending:
        prefix = pending.pop()
        with os.scandir(folder / prefix) as listing:
            for entry in listing:
                name, status = prefix + entry.name, entry.stat(follow_symlinks=False)
                entries += 1
                if entries > MAX_ENTRIES or name.count("/") >= MAX_DEPTH:
                    raise CheckFailed(
                        "files", f"{folder} has over {MAX_ENTRIES:,} entries or {MAX_DEPTH} levels"
                    )
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{name}/")
                elif stat.S_ISREG(status.st_mode):
                    sizes[name] = status.st_size
                else:
                    raise CheckFailed("files", f"{name} is a link or a device; a bundle has only plain files")
    return sizes
