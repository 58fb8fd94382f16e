"""`boards.jsonl`: a line that says what was run, and then a line for each board, in order."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from attest.records import Record, parse_record
from bootstrap.errors import BadInput, CannotTell
from job.power.boards import Board, board_seed
from job.power.subject import Fingerprint

JOURNAL_FILE = "boards.jsonl"
START_AFRESH = "Give --out another folder, or remove that file to start afresh."


class Heading(Record):
    version: Literal[1] = 1
    seed: str
    fingerprint: Fingerprint


class Journal:
    def __init__(self, path: Path, file: BinaryIO, heading: Heading):
        self.path = path
        self._file = file
        self._heading = heading
        own = _line(heading)
        file.seek(0)
        first = file.readline()
        if not first.endswith(b"\n") and own.startswith(first):
            file.truncate(0)
            self._write(own)
        else:
            self._check_heading(first)

    def saved(self) -> Iterator[Board]:
        """The boards so far. A last line that an interruption cut short is dropped."""
        self._file.seek(0)
        self._file.readline()
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                self._file.truncate(self._file.tell() - len(line))
                return
            place = f"line {number + 1} of {self.path}"
            advice = "Remove that line and all after it. Those boards will be computed again."
            try:
                board = parse_record(Board, line, place)
            except BadInput as error:
                raise BadInput(error.problem, advice=advice) from error
            if board.seed != (seed := board_seed(self._heading.seed, number)):
                raise BadInput(f"{place} is another board", expected=seed, found=board.seed, advice=advice)
            yield board

    def append(self, board: Board) -> None:
        self._write(_line(board))

    def _write(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()

    def _check_heading(self, line: bytes) -> None:
        try:
            earlier = parse_record(Heading, line, f"the first line of {self.path}")
        except BadInput as error:
            raise BadInput(error.problem, advice=START_AFRESH) from error
        changes = earlier.fingerprint.differences(self._heading.fingerprint)
        if earlier.seed != self._heading.seed:
            changes = f"the seed is {self._heading.seed!r}, not {earlier.seed!r}"
        if changes:
            raise BadInput(f"{self.path} holds the boards of another run: now {changes}", advice=START_AFRESH)


@contextmanager
def open_journal(folder: Path, heading: Heading) -> Iterator[Journal]:
    path = folder / JOURNAL_FILE
    with path.open("a+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise CannotTell(
                f"another `job power` is writing {path}", advice="Wait for it, or give --out another folder."
            ) from error
        yield Journal(path, file, heading)


def _line(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"
