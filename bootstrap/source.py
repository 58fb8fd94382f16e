"""A commit's source, with the few values of `protocol.toml` that the bootstrap needs.

The job validates the whole file.
"""

import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from bootstrap import names
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.image.store import file_sha256
from bootstrap.objects import Objects


def parse_toml(data: bytes, name: str) -> dict[str, object]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{name} is not valid TOML: {error}", advice="Correct it, and save it as UTF-8."
        ) from error


def is_authorization(objects: Objects, commit: str) -> bool:
    """Whether a commit adds the authorization file, rightly or not."""
    earlier = [objects.entries(parent) for parent in objects.parents(commit)[:1]]
    return names.AUTHORIZATION in objects.entries(commit) and not any(
        names.AUTHORIZATION in entries for entries in earlier
    )


@dataclass(frozen=True)
class PinnedInput:
    path: str
    sha256: str

    @property
    def stored_as(self) -> PurePosixPath:
        """Its place in the inputs folder and in an archive. The name is kept, since readers go by suffix."""
        return PurePosixPath(self.sha256.lower(), PurePosixPath(self.path).name)

    def copy(self, folders: Sequence[Path], destination: Path) -> None:
        """Copy the first file with the pinned hash, and check the copy, since it is what the study reads."""
        places = [folder / name for folder in folders for name in (self.stored_as, self.path)]
        candidates = [place for place in places if place.is_file()]
        if not candidates:
            raise CannotTell(
                f"the input {self.path} is missing",
                advice=f"Put the file with SHA-256 {self.sha256} at {places[-1]}.",
            )
        target = destination / self.stored_as
        target.parent.mkdir(parents=True, exist_ok=True)
        for candidate in candidates:
            if (found := file_sha256(shutil.copyfile(candidate, target))) == self.sha256.lower():
                return
        raise CheckFailed(
            "inputs",
            f"{self.path} has changed",
            expected=self.sha256,
            found=found,
            advice="Restore the pinned file.",
        )


@dataclass(frozen=True)
class Source:
    objects: Objects
    commit: str
    repository: str
    branch: str
    rehearsal: bool
    inputs: Sequence[PinnedInput]

    @classmethod
    def read(cls, objects: Objects, commit: str) -> Self:
        try:
            match parse_toml(objects.files(commit)[names.PROTOCOL], names.PROTOCOL):
                case {"repository": str(repository), "freeze": {}, "studies": dict(studies)} as protocol:
                    pins = [pin for study in studies.values() for pin in study.get("inputs", {}).values()]
                    inputs = [PinnedInput(pin["path"], pin["sha256"]) for pin in pins]
                    branch, rehearsal = str(protocol.get("branch", "main")), protocol.get("rehearsal") is True
                    return cls(objects, commit, repository, branch, rehearsal, inputs)
        except (KeyError, TypeError, AttributeError):
            pass
        raise BadInput(
            f"commit {commit[:12]} has no frozen {names.PROTOCOL}", advice="Run `make freeze` first."
        )

    @property
    def is_authorized(self) -> bool:
        return names.AUTHORIZATION in self.objects.entries(self.commit)
