"""All that decides an image. It may be a stranger's, so on the host it is only ever data."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

from bootstrap.errors import CheckFailed
from bootstrap.image.lock import Input, source_file

SCRIPT_PATH = "bootstrap/image/assemble.py"

# No other form is let through: another base, an address, an option or a variable can make an engine fetch.
_STRING = r'"(?:(?!["\\<])[ -~])*"'
_OFFLINE_INSTRUCTION = re.compile(
    rf"FROM scratch|(ADD|COPY) \./[\w*./-]+ /[\w./-]*|ENV( \w+=[\w./:-]*)+|RUN \[{_STRING}(, ?{_STRING})*\]",
    re.ASCII,
)


@dataclass(frozen=True)
class Recipe:
    dockerfile: str
    script: bytes
    inputs: tuple[Input, ...]

    def sha256(self) -> str:
        parts = [self.dockerfile, self.script.hex(), [astuple(item) for item in self.inputs]]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def read_recipe(source: Path, inputs: Iterable[Input]) -> Recipe:
    dockerfile = offline_instructions(source_file(source, "Dockerfile").decode("ascii", "replace"))
    return Recipe(dockerfile, source_file(source, SCRIPT_PATH), tuple(sorted(inputs)))


def offline_instructions(dockerfile: str) -> str:
    """The instructions, one a line. The engine sees only these, so a comment cannot be a directive to it."""
    lines = [line for line in map(str.strip, dockerfile.split("\n")) if line and not line.startswith("#")]
    text = "\n".join(lines).replace("\\\n", "")
    for instruction in text.split("\n"):
        if not _OFFLINE_INSTRUCTION.fullmatch(instruction):
            raise CheckFailed(
                "Dockerfile",
                "an instruction could reach beyond the locked inputs",
                expected='FROM scratch, ADD or COPY ./path /path, ENV NAME=value, or RUN ["program", ...]',
                found=ascii(instruction[:200]),
                advice="To add a package, list it under [image] wheels in protocol.toml and run `make lock`.",
            )
    return text + "\n"
