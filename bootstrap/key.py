"""Finds and reads the private key. It goes to a stage on standard input, so no study can reach it."""

import getpass
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bootstrap.errors import BadInput

PASSPHRASE_VARIABLE = "SEALRUN_KEY_PASSPHRASE"


def key_path(chosen: Path | None) -> Path:
    configuration = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    return Path(chosen or os.environ.get("SEALRUN_KEY") or configuration / "sealrun/key.pem").expanduser()


def check_outside(path: Path, root: Path) -> None:
    if path.resolve().is_relative_to(root.resolve()):
        raise BadInput(
            f"the private key {path} is inside the repository {root}, where a commit could publish it",
            advice="Keep it elsewhere, and name it with KEY=FILE or --key.",
        )


def ask_passphrase(prompt: str) -> str:
    if passphrase := os.environ.get(PASSPHRASE_VARIABLE):
        return passphrase
    try:
        # Without a terminal, getpass would read standard input and echo it.
        Path("/dev/tty").open("rb").close()
        return getpass.getpass(prompt)
    except (OSError, EOFError) as error:
        raise BadInput(
            "there is no terminal to ask for the passphrase", advice=f"Set {PASSPHRASE_VARIABLE}."
        ) from error


@dataclass(frozen=True)
class KeyFile:
    pem: str = field(repr=False)
    passphrase: str | None = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise BadInput(
                f"there is no private key at {path}",
                advice="Make one with `attest keygen`, or name yours with KEY=FILE or --key.",
            )
        pem = path.read_text(errors="replace")
        return cls(pem, ask_passphrase(f"Passphrase for {path}: ") if "ENCRYPTED" in pem else None)

    def to_bytes(self) -> bytes:
        return json.dumps([self.pem, self.passphrase]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*json.loads(data))
