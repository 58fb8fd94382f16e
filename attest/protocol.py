"""`protocol.toml`: everything about a study that is frozen with its source."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StrictBool, model_validator

from attest.custody.pulse import BeaconPins
from attest.records import CommitId, Record, Sha256, validate
from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.source import parse_toml

MAX_PROTOCOL_BYTES = 8 << 20


def _shaped(pattern: str, description: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {description}")
        return text

    return AfterValidator(check)


_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

# These go into addresses, commands and file names, so their characters are limited.
REPOSITORY_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*/(?!\.\.?$)[A-Za-z0-9_.-]+"
RepositoryName = Annotated[str, _shaped(f"({REPOSITORY_NAME})?", "of the form owner/name")]
BranchName = Annotated[str, _shaped(r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9_./+-]{0,200}", "a plain branch name")]
Label = Annotated[
    str, _shaped(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", "made of letters, digits, '-', '_' and '.'")
]
InputPath = Annotated[str, _shaped(r"(?!/)(?!(.*/)?\.\.(/|$))[^\0]+", "a path inside the repository")]
EntryPoint = Annotated[str, _shaped(r"\w+(\.\w+)*:\w+", "of the form module:Class")]


class Input(Record):
    path: InputPath
    sha256: Annotated[Sha256 | None, _ANY_CASE] = None


class StudyEntry(Record):
    entry: EntryPoint
    domain: Label
    plan: dict[str, JsonValue] = Field(default_factory=dict)
    inputs: Mapping[Label, Input] = Field(default_factory=dict)


class Freeze(Record):
    anchor: Annotated[CommitId, _ANY_CASE]
    paths: Sequence[str]


class ReceiptScope(Record):
    host: StrictBool = True


class ImageExtras(Record):
    wheels: Sequence[str] = ()


class Protocol(Record):
    version: Literal[1]
    repository: RepositoryName = ""
    branch: BranchName = "main"
    signer: str = ""
    rehearsal: StrictBool = False
    beacon: BeaconPins
    receipt: ReceiptScope = ReceiptScope()
    image: ImageExtras = ImageExtras()
    studies: Mapping[Label, StudyEntry] = Field(min_length=1)
    freeze: Freeze | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({study.domain for study in self.studies.values()}) < len(self.studies):
            raise ValueError("two studies share a domain, so they would share a seed")
        pinned = all(file.sha256 for study in self.studies.values() for file in study.inputs.values())
        if self.freeze and not (self.repository and self.signer and pinned):
            raise ValueError("a frozen protocol names its repository, its signer and each input's sha256")
        return self


def parse_protocol(data: bytes) -> Protocol:
    if len(data) > MAX_PROTOCOL_BYTES:
        raise BadInput(f"{names.PROTOCOL} is larger than {MAX_PROTOCOL_BYTES >> 20} MiB")
    return validate(Protocol, parse_toml(data, names.PROTOCOL), names.PROTOCOL)


def find_root(folder: Path) -> Path | None:
    """The study repository that `folder` is in, if any."""
    folder = folder.resolve()
    return next((parent for parent in (folder, *folder.parents) if (parent / names.PROTOCOL).exists()), None)


def read_protocol(root: Path) -> Protocol:
    if not (root / names.PROTOCOL).is_file():
        raise BadInput(
            f"{root} has no {names.PROTOCOL}",
            advice="Run this in a study's repository; `attest init` makes one.",
        )
    return parse_protocol((root / names.PROTOCOL).read_bytes())


def protocol_in(files: Mapping[str, bytes]) -> Protocol:
    if names.PROTOCOL not in files:
        raise BadInput(f"the source has no {names.PROTOCOL}")
    return parse_protocol(files[names.PROTOCOL])
