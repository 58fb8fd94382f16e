"""A study outside the ceremony, with a fingerprint of all that decides its results but the seed."""

import platform
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from attest.console import EXTRAS, missing_extra
from attest.custody.runtime import LOAD_EARLY
from attest.harness import PACKAGES, top_level_file
from attest.protocol import StudyEntry, find_root, parse_protocol, read_protocol
from attest.records import Record, Sha256
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed
from bootstrap.image.store import file_sha256
from bootstrap.image.wheels import BASE_WHEELS
from bootstrap.source import PinnedInput
from job.determinism import missing_features
from job.loading import LoadedStudy
from job.receipt.files import installed, with_requirements
from job.study import Study

HARNESS = Path(__file__).resolve().parents[2]
DECIDING_CODE = ("attest/bundle/*.py", "job/*.py", "job/cluster/*.py", "job/power/*.py")
# These and what they require do no arithmetic, so their versions may differ.
TOOLING = frozenset({*BASE_WHEELS, "distributed", "rich", "setuptools", "typer"}) - {"numpy"}
MAX_DIFFERENCES_SHOWN = 5


class Fingerprint(Record):
    entry: str
    plan: dict[str, JsonValue]
    inputs: Mapping[str, Sha256]
    code: Mapping[str, Sha256]
    libraries: Mapping[str, str]
    platform: Mapping[str, str]

    def differences(self, other: Self) -> str:
        """What `other` has in place of this one's values, in a line. Empty if they are equal."""
        mine, theirs = dict(self._facts()), dict(other._facts())
        lines = [
            f"{fact} is {theirs.get(fact, 'absent')[:40]}, not {mine.get(fact, 'absent')[:40]}"
            for fact in mine | theirs
            if mine.get(fact) != theirs.get(fact)
        ]
        more = len(lines) - MAX_DIFFERENCES_SHOWN
        return "; ".join(lines[:MAX_DIFFERENCES_SHOWN]) + (f"; and {more} more" if more > 0 else "")

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "the entry", self.entry
        yield from ((f"the plan's {key}", repr(value)) for key, value in self.plan.items())
        yield from ((f"the SHA-256 of the input {key}", digest) for key, digest in self.inputs.items())
        yield from ((f"the SHA-256 of {path}", digest) for path, digest in self.code.items())
        yield from {**self.libraries, **self.platform}.items()


@dataclass(frozen=True)
class Subject:
    """A loaded study. `root` is its repository; the built-in protocol has none."""

    name: str
    entry: StudyEntry
    root: Path | None
    loaded: LoadedStudy
    fingerprint: Fingerprint

    @classmethod
    def named(cls, name: str | None, folder: Path) -> Self:
        """A study of the protocol that rules in `folder`: its first, unless one is named."""
        root = find_root(folder)
        protocol = read_protocol(root) if root else parse_protocol(top_level_file(names.PROTOCOL))
        name = next(iter(protocol.studies)) if name is None else name
        if name not in protocol.studies:
            raise BadInput(
                f"{names.PROTOCOL} has no study {name!r}",
                advice=f"Give --study one of: {', '.join(protocol.studies)}.",
            )
        return cls.load(name, protocol.studies[name], root)

    @classmethod
    def load(cls, name: str, entry: StudyEntry, root: Path | None) -> Self:
        if root:
            sys.path.insert(0, str(root))
        try:
            loaded = LoadedStudy.load(name, entry, partial(_locate, root or Path.cwd()))
        except BadInput as error:
            module = getattr(error.__cause__, "name", None)
            if module in EXTRAS and entry.entry.startswith("job."):
                raise missing_extra(module) from error
            raise
        fingerprint = _fingerprint(entry, root, loaded)
        if root:
            _check_same_built_ins(root, fingerprint)
        return cls(name, entry, root, loaded, fingerprint)

    @classmethod
    def of(cls, study: Study[Any]) -> Self:
        """The subject behind an instance of a built-in study."""
        kind = type(study)
        plan = study.plan.model_dump(mode="json")
        entry = StudyEntry(entry=f"{kind.__module__}:{kind.__name__}", domain="development", plan=plan)
        return cls.load(kind.__name__, entry, None)

    def check_nothing_new(self) -> None:
        """A module imported midway escapes the fingerprint, and would stop an official run too."""
        if late := _own_modules(self.root).keys() - self.fingerprint.code.keys():
            raise CheckFailed(
                "C12",
                "a project module was loaded late",
                found=", ".join(sorted(late)),
                advice=LOAD_EARLY,
            )


def version_of(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "absent"


def _built_in_code(root: Path) -> list[Path]:
    """The files under `root` of those built-in studies that are loaded."""
    loaded = [folder for folder in root.glob("job/studies/*") if f"job.studies.{folder.name}" in sys.modules]
    return sorted(path for folder in loaded for path in folder.rglob("*.py"))


def _check_same_built_ins(root: Path, fingerprint: Fingerprint) -> None:
    """A repository's copy of a built-in study cannot be imported beside an installed Sealrun."""
    for copy in _built_in_code(root):
        if file_sha256(copy) != fingerprint.code.get(path := copy.relative_to(root).as_posix()):
            raise BadInput(
                f"this repository's {path} differs from that of the `job` command that you ran",
                advice=f"Run the repository's own: `python -m job power` in {root}.",
            )


def _locate(root: Path, pinned: PinnedInput) -> Path:
    path = root / pinned.path
    if not path.is_file():
        raise BadInput(f"the input {path} is missing", advice=f"Put it there, or correct {names.PROTOCOL}.")
    return path


def _fingerprint(entry: StudyEntry, root: Path | None, loaded: LoadedStudy) -> Fingerprint:
    inputs = {key: file_sha256(path) for key, path in loaded.inputs.items()}
    for key, file in entry.inputs.items():
        if file.sha256 not in (None, inputs[key]):
            raise CheckFailed(
                "inputs",
                f"{file.path} has changed",
                expected=file.sha256,
                found=inputs[key],
                advice="Restore the pinned file.",
            )
    harness = [path for pattern in DECIDING_CODE for path in HARNESS.glob(pattern)]
    harness += _built_in_code(HARNESS)
    code = {path.relative_to(HARNESS).as_posix(): path for path in harness} | _own_modules(root)
    return Fingerprint(
        entry=entry.entry,
        plan=loaded.plan.model_dump(mode="json"),
        inputs=inputs,
        code={name: file_sha256(code[name]) for name in sorted(code)},
        libraries={library: version_of(library) for library in sorted(_loaded_libraries())},
        platform={
            "Python": ".".join(platform.python_version_tuple()[:2]),
            "the C library": " ".join(platform.libc_ver()),
            "the instruction set": platform.machine() if missing_features() else "AVX2",
        },
    )


def _own_modules(root: Path | None) -> dict[str, Path]:
    """The loaded modules of the repository, apart from Sealrun's and those of an environment inside it."""
    standard_library = f"{sysconfig.get_path('stdlib')}/"
    found = {}
    for name, module in list(sys.modules.items()) if root else ():
        # Not `module.__file__`: asking a lazy module for an attribute can make it import more.
        file = getattr(module, "__dict__", {}).get("__file__")
        if (
            isinstance(file, str)
            and file.startswith(f"{root}/")
            and not file.startswith(standard_library)
            and "/site-packages/" not in file
            and name.partition(".")[0] not in (*PACKAGES, "__main__", "__mp_main__")
        ):
            found[file.removeprefix(f"{root}/")] = Path(file)
    return found


def _loaded_libraries() -> set[str]:
    available = installed()
    tooling = with_requirements(TOOLING, available)
    return {"numpy"} | {
        name
        for name, distribution in available.items()
        if name not in tooling
        and any(sys.modules.get(top.partition(".")[0]) for top in distribution.top_level)
    }
