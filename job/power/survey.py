"""Brings a journal up to a number of boards, and counts them."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

from attest.console import note, progress
from attest.records import sha256
from bootstrap import names
from bootstrap.errors import CheckFailed
from job.pool import map_locally
from job.power.boards import Board, play
from job.power.journal import START_AFRESH, Heading, Journal, open_journal
from job.power.odds import Odds, Tally
from job.power.subject import Subject

Work = Callable[[Subject, int], Board]
Mapper = Callable[[Subject, Work, Sequence[int]], Generator[Board, None, None]]
"""Does the work for each number somewhere, and yields the boards in order."""


def locally(workers: int) -> Mapper:
    return lambda subject, work, numbers: map_locally(partial(work, subject), numbers, workers)


def default_folder(subject: Subject, seed: str) -> Path:
    """A change to the plan, the code or the seed leads to another folder."""
    digest = sha256(Heading(seed=seed, fingerprint=subject.fingerprint).model_dump_json().encode())
    return (subject.root or Path.cwd()) / names.STATE / "power" / f"{subject.name}-{digest[:12]}"


def survey(subject: Subject, seed: str, boards: int, folder: Path, mapper: Mapper) -> Odds:
    """The odds from boards 1 to `boards`. Those that `folder` holds are kept, and the others added to it."""
    work = partial(play, prefix=seed)
    tally = Tally()
    with open_journal(folder, Heading(seed=seed, fingerprint=subject.fingerprint)) as journal:
        witness: tuple[int, Board] | None = None
        for board in islice(journal.saved(), boards):
            tally.add(board)
            if board.evidence_sha256 or not (witness and witness[1].evidence_sha256):
                witness = tally.boards, board
        if witness:
            note(f"Resuming after board {tally.boards:,}. Board {witness[0]:,} is run again, as a check.")
            with closing(mapper(subject, work, [witness[0]])) as again:
                _check_repeat(journal, witness[1], next(again))
        missing = range(tally.boards + 1, boards + 1)
        with (
            progress(f"{len(missing):,} boards of {subject.name}", len(missing)) as advance,
            closing(mapper(subject, work, missing)) as computed,
        ):
            for board in computed:
                journal.append(board)
                tally.add(board)
                advance(1)
    return tally.odds(subject.name, seed)


def _check_repeat(journal: Journal, saved: Board, again: Board) -> None:
    """This catches what no fingerprint can, such as an undeclared file that has changed."""
    if saved.model_dump_json() != again.model_dump_json():
        raise CheckFailed(
            "repeat",
            f"the seed {saved.seed!r} no longer gives the board that {journal.path} holds",
            advice="The study reads an undeclared file that has changed, or draws numbers that do not come "
            f"from its seed. {START_AFRESH}",
        )
