"""The lock: every input of the image by name and hash, and the ID that they must give."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from bootstrap.errors import BadInput

LOCK_PATH = "bootstrap/image/lock.json"
LOCK_VERSION = 1
MAX_INPUTS = 2000
MAX_INPUT_BYTES = 8 << 30

_WORD = r"[A-Za-z0-9_][\w.+!]*"
_CONDA = rf"(linux-64|noarch)/{_WORD}(-{_WORD}){{2,8}}"
FILE_NAMES = {
    "builder": rf"{_CONDA}\.tar\.bz2",
    "conda": rf"{_CONDA}\.(conda|tar\.bz2)",
    "wheel": rf"{_WORD}(-{_WORD}){{4,5}}\.whl",
}


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True, order=True)
class Input:
    kind: str
    """`builder` and `conda` are packages of conda-forge, whose `file` starts with their platform."""
    file: str
    sha256: str
    size: int

    def __post_init__(self) -> None:
        if not (
            re.fullmatch(FILE_NAMES[self.kind], self.file, re.ASCII)
            and len(self.file) <= 200
            and re.fullmatch(r"[0-9a-f]{64}", self.sha256)
            and isinstance(self.size, int)
            and 0 <= self.size <= MAX_INPUT_BYTES
        ):
            raise ValueError(f"the entry of {self.file!r} is malformed")

    @property
    def file_name(self) -> str:
        return self.file.rpartition("/")[2]

    @property
    def name(self) -> str:
        return (
            normalized(self.file.split("-")[0]) if self.kind == "wheel" else self.file_name.rsplit("-", 2)[0]
        )

    @property
    def version(self) -> str:
        return self.file.split("-")[1] if self.kind == "wheel" else self.file_name.rsplit("-", 2)[1]


@dataclass(frozen=True)
class Lock:
    image_id: str
    inputs: tuple[Input, ...]

    def wheels(self) -> dict[str, str]:
        """Each wheel's version, by its normalized name."""
        return {item.name: item.version for item in self.inputs if item.kind == "wheel"}

    def dump(self) -> bytes:
        """JSON with one input a line, so that a change reads well in a diff."""
        lines = ",\n".join(f"  {json.dumps(asdict(item))}" for item in sorted(self.inputs))
        head = f'"version": {LOCK_VERSION},\n "image_id": "{self.image_id}"'
        return f'{{\n {head},\n "inputs": [\n{lines}\n ]\n}}\n'.encode()


def read_lock(data: bytes) -> Lock:
    """Read a lock, which may be a stranger's."""
    try:
        document = json.loads(data)
        if document["version"] != LOCK_VERSION:
            raise BadInput(
                f"{LOCK_PATH} has an unknown version",
                expected=LOCK_VERSION,
                found=document["version"],
                advice="Use a newer Sealrun.",
            )
        lock = Lock(document["image_id"], tuple(Input(**item) for item in document["inputs"]))
        if not re.fullmatch(r"sha256:[0-9a-f]{64}", lock.image_id):
            raise ValueError("image_id is not a SHA-256")
        if not len({item.file_name for item in lock.inputs}) == len(lock.inputs) <= MAX_INPUTS:
            raise ValueError(f"it repeats a file, or has more than {MAX_INPUTS}")
    except BadInput:
        raise
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise BadInput(
            f"{LOCK_PATH} is not a lock: {error!r}", advice="Restore it from git. `make lock` updates it."
        ) from error
    return lock


def source_file(source: Path, name: str) -> bytes:
    """One of the files that define the image, with the line ends that git stores."""
    path = source / name
    if not path.is_file() or not path.resolve().is_relative_to(source.resolve()):
        raise BadInput(
            f"{source} has no {name}", advice="Run this in the top folder of a study's repository."
        )
    return path.read_bytes().replace(b"\r\n", b"\n")


def lock_of(source: Path) -> Lock:
    return read_lock(source_file(source, LOCK_PATH))
