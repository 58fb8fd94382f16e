"""Which files make up the runtime, and their hashes."""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bootstrap.image.lock import normalized
from bootstrap.image.wheels import BASE_WHEELS

# All that the image holds. Engines add files of their own elsewhere, such as /etc/hosts.
IMAGE_ROOTS = (sys.prefix, "/etc/nsswitch.conf", "/lib64", "/usr")
NOT_RUNTIME = frozenset({"__pycache__", "site-packages", "dist-packages"})


@dataclass(frozen=True)
class Distribution:
    """An installed package. `importlib.metadata` takes longer to list these than the receipt may take."""

    record: Path
    version: str
    top_level: frozenset[str]

    def roots(self) -> list[str]:
        return [str(self.record.parents[1] / name) for name in sorted(self.top_level)]

    def requirements(self) -> list[str]:
        metadata = self.record.with_name("METADATA").read_text(errors="replace")
        return [
            normalized(name) for name in re.findall(r"(?m)^Requires-Dist: ([\w.-]+)(?!.*extra ==)", metadata)
        ]


def installed() -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for record in (record for folder in sys.path for record in Path(folder).glob("*.dist-info/RECORD")):
        name, _, version = record.parent.stem.partition("-")
        names = set(re.findall(r"(?m)^\w[^/,]*", record.read_text())) - {record.parent.name, "__pycache__"}
        found.setdefault(normalized(name), Distribution(record, version, frozenset(names)))
    # A run uses the exported source, so an installed Sealrun is no part of its runtime.
    found.pop("sealrun", None)
    return found


@cache
def in_use() -> dict[str, Distribution]:
    """The harness's packages, those imported before the first receipt, and all that they require."""
    available = installed()
    imported = [
        name
        for name, distribution in available.items()
        if any(top.removesuffix(".py") in sys.modules for top in distribution.top_level)
    ]
    return with_requirements([*BASE_WHEELS, *imported], available)


def with_requirements(
    wanted: Iterable[str], available: Mapping[str, Distribution]
) -> dict[str, Distribution]:
    pending = list(wanted)
    used: dict[str, Distribution] = {}
    while pending:
        if (name := pending.pop()) in available and name not in used:
            used[name] = available[name]
            pending += used[name].requirements()
    return used


def python_files() -> list[str]:
    """The standard library and the packages in use, without caches."""
    roots = [root for distribution in in_use().values() for root in distribution.roots()]
    return sorted(set(walk([sysconfig.get_path("stdlib"), *roots], NOT_RUNTIME)))


def image_files() -> list[str]:
    return sorted(set(walk(IMAGE_ROOTS, frozenset())))


def walk(roots: Iterable[str], skipped: frozenset[str]) -> Iterator[str]:
    """Every file and symbolic link at or under `roots`. Links are not followed."""
    for root in roots:
        if Path(root).is_dir() and not Path(root).is_symlink():
            yield from _walk_folder(root, skipped)
        elif os.path.lexists(root):
            yield root


def _walk_folder(folder: str, skipped: frozenset[str]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path
            elif entry.name not in skipped:
                yield from _walk_folder(entry.path, skipped)


def fingerprint(path: str) -> str:
    """A file's SHA-256, or where a link points."""
    # Plain descriptors, because Path and file objects cost more than hashing a small file.
    if os.path.islink(path):  # noqa: PTH114
        return f"-> {Path(path).readlink()}"
    digest = hashlib.sha256()
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while block := os.read(descriptor, 1 << 20):
            digest.update(block)
    finally:
        os.close(descriptor)
    return digest.hexdigest()
