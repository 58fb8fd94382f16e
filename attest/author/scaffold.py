"""`attest init`: a self-contained study repository. A rehearsal makes its own repository the same way."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from attest.harness import harness_files, top_level_file
from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.objects import write_files
from bootstrap.repository import Repository

# The Makefile's targets from here on need Sealrun's own tests and benchmarks.
DEVELOPMENT_TARGETS = b"\n# Developing Sealrun itself"


def starter_files() -> dict[str, bytes]:
    starter = resources.files("attest.author") / "starter"
    return _shared_files() | {
        name: (starter / f"{name}.txt").read_bytes() for name in ("README.md", names.PROTOCOL, "study.py")
    }


def built_in_files() -> dict[str, bytes]:
    """A repository that runs the two built-in studies."""
    return _shared_files() | {names.PROTOCOL: top_level_file(names.PROTOCOL)}


def create_repository(folder: Path, files: Mapping[str, bytes], branch: str = "main") -> Repository:
    if folder.exists() and any(path.name != ".git" for path in folder.iterdir()):
        raise BadInput(f"{folder} is not empty", advice="Name a new or empty folder.")
    write_files(files, folder)
    repository = Repository(folder.resolve())
    repository.git("init", "--quiet", f"--initial-branch={branch}")
    return repository


def _shared_files() -> dict[str, bytes]:
    files = {name: top_level_file(name) for name in (".gitattributes", ".gitignore", "pyproject.toml")}
    return (
        harness_files() | files | {"Makefile": top_level_file("Makefile").partition(DEVELOPMENT_TARGETS)[0]}
    )
