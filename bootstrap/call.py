"""What passes between the host and a stage. Auditors' later tools rely on version 1 staying as it is."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from bootstrap import names
from bootstrap.errors import BadInput, CannotTell, CheckFailed, SealrunError, TooEarly

VERSION = 1
MAX_ERROR_BYTES = 1 << 20


@dataclass(frozen=True)
class Call:
    """One stage's task. Paths are as the stage sees them, and only `work` is writable."""

    stage: str
    commit: str
    image: str | None
    source: Path
    inputs: Path
    work: Path
    workers: int | None
    seeds: Mapping[str, str]
    """By study, for a trial or a replay. An official run derives its own."""

    @property
    def bundle(self) -> Path:
        return self.work / names.BUNDLE

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        if fields.pop("version") != VERSION:
            sys.exit(f"error: this source answers only calls of version {VERSION}")
        return cls(**fields | {name: Path(fields[name]) for name in ("source", "inputs", "work")})


def leave_error(error: SealrunError, work: Path) -> int:
    """Hand a stage's error to the host."""
    try:
        (work / names.STOP).write_text(json.dumps({"exit_code": error.exit_code, **vars(error)}))
    except OSError:
        print(f"error: {error}", file=sys.stderr)
    return error.exit_code


def collect_error(stage: str, exit_code: int, work: Path) -> SealrunError:
    """The error that a stage left. A replayed stage is a stranger's code, so nothing is assumed of it."""
    path = work / names.STOP
    try:
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_ERROR_BYTES:
            left = json.loads(path.read_bytes())
            path.unlink()
            problem, advice = str(left["problem"]), str(left["advice"])
            if "seconds_left" in left:
                return TooEarly(problem, float(left["seconds_left"]), advice=advice)
            details = {"advice": advice, "expected": left["expected"], "found": left["found"]}
            if "check" in left:
                return CheckFailed(str(left["check"]), problem, **details)
            return (BadInput if left["exit_code"] == BadInput.exit_code else CannotTell)(problem, **details)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return CannotTell(
        f"the stage {stage} ended with exit code {exit_code}",
        advice="See any message above. If it was killed, free some memory or disk space and run again.",
    )
