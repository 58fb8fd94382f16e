"""The files of this release of Sealrun, which `attest init` copies and an audit compares."""

from pathlib import Path

PACKAGES = ("attest", "bootstrap", "job")
DOCKERFILE = "Dockerfile"

_ROOT = Path(__file__).resolve().parents[1]
# A wheel has no top level of its own, so it carries the repository's top-level files here.
_WHEEL_KIT = _ROOT / "attest" / "top-level"


def top_level_file(name: str) -> bytes:
    return ((_WHEEL_KIT if _WHEEL_KIT.is_dir() else _ROOT) / name).read_bytes()


def is_harness(path: str) -> bool:
    return path == DOCKERFILE or path.partition("/")[0] in PACKAGES


def harness_files() -> dict[str, bytes]:
    files = {DOCKERFILE: top_level_file(DOCKERFILE)}
    for package in PACKAGES:
        for path in sorted((_ROOT / package).rglob("*")):
            if path.is_file() and path.parent.name != "__pycache__" and not path.is_relative_to(_WHEEL_KIT):
                files[path.relative_to(_ROOT).as_posix()] = path.read_bytes()
    return files
