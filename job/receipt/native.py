"""Native code: what the process has loaded, and what each file links to."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection, DynamicTag
from elftools.elf.elffile import ELFFile

_NATIVE = re.compile(r"\.so(\.[0-9]+)*$")
_EXECUTABLE_MAPPING = re.compile(r"(?m)^\S+ ..x. \S+ \S+ \d+ +(/.*)$")
# The bare ".so" would also match libraries that no import loads.
_EXTENSIONS = tuple(suffix for suffix in EXTENSION_SUFFIXES if suffix != ".so")


def loaded_libraries() -> frozenset[str]:
    """The files that this process has mapped for execution."""
    paths = _EXECUTABLE_MAPPING.findall(os.fsdecode(Path("/proc/self/maps").read_bytes()))
    # Code made at run time, such as libffi's trampolines, has no file to hash.
    return frozenset(path for path in paths if not path.endswith(" (deleted)"))


def preload(files: Iterable[str]) -> None:
    """Map each extension module without importing it, so that a lazy import loads nothing new."""
    for path in files:
        if path.endswith(_EXTENSIONS):
            # What cannot be loaded now cannot be imported later either.
            with suppress(OSError):
                ctypes.CDLL(path)


def link_maps(files: Iterable[str], loaded: frozenset[str]) -> dict[str, dict[str, str | None]]:
    """For each native file, the file that provides each library it needs, or None."""
    natives = {path for path in files if _NATIVE.search(path) and not Path(path).is_symlink()}
    sections = {path: _dynamic_section(path) for path in sorted(natives | loaded)}
    # The loader prefers a library that it has already loaded under that name.
    by_name = {name: path for path in sorted(loaded) for name in sections[path]["DT_SONAME"]}
    return {
        path: {name: by_name.get(name) or _search(name, path, section) for name in section["DT_NEEDED"]}
        for path, section in sections.items()
    }


@cache
def _dynamic_section(path: str) -> dict[str, list[str]]:
    """Parsed once. Should the file change, the second receipt still differs, by the file's hash."""
    section: dict[str, list[str]] = {"DT_NEEDED": [], "DT_SONAME": [], "DT_RPATH": [], "DT_RUNPATH": []}
    # A linker script can be named like a library.
    with Path(path).open("rb") as stream, suppress(ELFError):
        for tag in _dynamic_tags(ELFFile(stream)):
            if (kind := tag["d_tag"]) in section:
                section[kind].append(getattr(tag, kind.removeprefix("DT_").lower()))
    return section


def _dynamic_tags(elf: ELFFile) -> Iterable[DynamicTag]:
    """Asking for the section by type would parse every other section too, which doubles the time."""
    for index in reversed(range(elf.num_sections())):
        with suppress(ELFError):
            if isinstance(section := elf.get_section(index, ("SHT_DYNAMIC",)), DynamicSection):
                return section.iter_tags()
    return ()


def _search(name: str, needed_by: str, section: dict[str, list[str]]) -> str | None:
    own = ":".join(section["DT_RUNPATH"] or section["DT_RPATH"])
    own = re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: str(Path(needed_by).parent), own)
    system = [f"{sys.base_prefix}/lib", f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"]
    candidates = (Path(folder, name) for folder in [*own.split(":"), *system] if folder.startswith("/"))
    return next((str(path.resolve()) for path in candidates if path.is_file()), None)
