"""C14: a run's output is reserved before the pulse is read, and published whole or not at all."""

import fcntl
import itertools
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bootstrap import names
from bootstrap.errors import CheckFailed
from bootstrap.repository import write_whole

WORK_PREFIX = ".unpublished-"
INTERRUPTED, PUBLISHED, FAILURE_SIGNED = "interrupted", "published", "failure signed"


@dataclass(frozen=True)
class Reservation:
    out: Path
    id: str

    @property
    def work(self) -> Path:
        """On the output's own file system, so that publishing is one rename."""
        return self.out / f"{WORK_PREFIX}{self.id}"

    @property
    def draft(self) -> Path:
        return self.work / names.BUNDLE

    def publish(self) -> Path:
        return self._publish_as(self.out / names.BUNDLE)

    def publish_failure(self) -> Path:
        candidates = (self.out / f"{names.FAILED}-{number}" for number in itertools.count(1))
        return self._publish_as(next(path for path in candidates if not os.path.lexists(path)))

    def _publish_as(self, target: Path) -> Path:
        for path in [*self.draft.rglob("*"), self.draft]:
            _sync(path)
        _check_free(target)
        # Should a bundle appear after that check, this fails: a rename never replaces a folder with files.
        self.draft.rename(target)
        _sync(self.out)
        return target


@contextmanager
def reserve(out: Path, state: Path) -> Iterator[Reservation]:
    """Hold the clone and the output. The kernel drops both locks if the run is killed."""
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for folder in (state, out):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise CheckFailed("C14", f"another run holds {folder}", advice="Let it finish.") from error
        _check_free(out / names.BUNDLE)
        for abandoned in out.glob(f"{WORK_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        reservation = Reservation(out, secrets.token_hex(16))
        reservation.draft.mkdir(parents=True)
        stack.callback(shutil.rmtree, reservation.work, ignore_errors=True)
        yield reservation


class Attempts:
    """Every start of one authorization's run from this clone, and how far it got."""

    def __init__(self, state: Path, commit: str):
        self._path = state / f"{commit}.attempts.json"
        self.earlier: list[dict[str, str]] = (
            json.loads(self._path.read_bytes()) if self._path.exists() else []
        )
        self._current = {"started": datetime.now(UTC).isoformat(timespec="seconds"), "ending": INTERRUPTED}

    @property
    def published(self) -> bool:
        return any(attempt["ending"] == PUBLISHED for attempt in self.earlier)

    def reach(self, step: str) -> None:
        self._save(step=step)

    def end(self, ending: str) -> None:
        """The first ending stands. A disk too full to note it must not hide the error that led here."""
        if self._current["ending"] == INTERRUPTED:
            with suppress(OSError):
                self._save(ending=ending)

    def _save(self, **fields: str) -> None:
        self._current |= fields
        write_whole(self._path, json.dumps([*self.earlier, self._current]).encode())


def _check_free(target: Path) -> None:
    if os.path.lexists(target):
        raise CheckFailed(
            "C14", f"{target} exists, and a run never replaces it", advice="Check it with `attest verify`."
        )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
