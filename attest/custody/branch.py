"""The rules of C5 and C6, over the moves of one branch."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from attest.custody.history import (
    CREATION,
    FAST_FORWARDS,
    LATENCY,
    WINDOW,
    WINDOW_EVENTS,
    History,
    Move,
)
from attest.times import show_time
from bootstrap.errors import CheckFailed, SealrunError, TooEarly

POLL_SECONDS = 60
START_AGAIN = "Push a new commit on its own as the anchor, and start again with `make freeze`."

_ROUNDING = timedelta(seconds=1)
# The window's limits are upper bounds: GitHub promises no exact edge, and its pages can be short.
_NEARLY_EXPIRED = WINDOW - timedelta(days=1)
_NEARLY_FULL = WINDOW_EVENTS - 100


class Branch:
    def __init__(self, history: History, repository: str, name: str):
        self.history = history
        self.repository = repository
        self.name = name
        self.moves = history.moves(name)

    def __str__(self) -> str:
        return f"branch {self.name} of {self.repository}"

    @staticmethod
    def describe(move: Move) -> str:
        return (
            f"{move.kind.replace('_', ' ')} {move.before[:12]}..{move.after[:12]} at {show_time(move.time)}"
        )

    def arrival(self, commit: str) -> Move | None:
        """The first move to `commit`. A later one is another attempt, which is C6's concern."""
        arrivals = [move for move in self.moves if move.after == commit]
        # Where the two accounts differ on one push, take the event; `check_witnessed` then says so.
        return min(arrivals, key=lambda move: (move.time, move.id, not move.events), default=None)

    def published(self, commits: Sequence[str]) -> list[Move]:
        """C5 in full: each of those pushes has its PushEvent."""
        if not self.arrival(commits[-1]):
            raise TooEarly(
                f"C5: GitHub shows no push of {commits[-1]} to {self} yet",
                POLL_SECONDS,
                advice="If it was pushed just now, try again in a minute. Only the last commit of a push "
                "is reported, so if it came with later ones, or years ago, push a new commit.",
            )
        moves = self._linked(commits)
        self._check_events(moves)
        return moves

    def remembered(self, commits: Sequence[str]) -> list[Move]:
        """C5 long afterwards. Only events show that a push was public, so they count while they last."""
        moves = self._linked(commits)
        self._check_events(move for move in moves if not self._limit_passed(move))
        return moves

    def check_witnessed(self, moves: Sequence[Move]) -> None:
        """C6's second witness: the activity feed reports the same pushes as the events."""
        advice = "GitHub's two accounts disagree. Try again later; if they still do: " + START_AGAIN
        for move in moves:
            stated = move.events[0].time
            if move.feed_time is None and self.history.server_time - stated < LATENCY:
                raise TooEarly(
                    f"C6: the activity feed does not show the push of {move.after} yet",
                    POLL_SECONDS,
                    advice="Try again in a minute.",
                )
            if move.feed_time is None:
                raise CheckFailed(
                    "C6", "the activity feed lacks a push", expected=self.describe(move), advice=advice
                )
            # An event that is dated late only lengthens the wait. One that is dated early would shorten it.
            if move.feed_time - stated > _ROUNDING:
                raise CheckFailed(
                    "C6",
                    f"the event for {move.after} is dated before the push in the activity feed",
                    expected=show_time(move.feed_time),
                    found=show_time(stated),
                    advice=advice,
                )

    def check_alone(self, moves: Sequence[Move], until: datetime | None) -> None:
        """C6: from the first of `moves` to just before `until`, nothing else happened to the branch.

        Times are whole seconds, rounded down, so a move in the pulse's own second came after the pulse.
        """
        commits = {move.after for move in moves}
        for move in self.moves:
            # A move in the anchor's own second came later only if some move left one of the commits.
            earlier = move.time <= moves[0].time and commits.isdisjoint((move.before, move.after))
            if move not in moves and not earlier and (until is None or move.time < until):
                raise CheckFailed(
                    "C6",
                    f"{self} has another move between the anchor's push and the pulse",
                    found=self.describe(move),
                    advice=START_AGAIN,
                )
        for move in moves[1:]:
            if move.kind not in FAST_FORWARDS:
                raise CheckFailed(
                    "C6",
                    f"{move.after} did not arrive by fast-forward",
                    found=self.describe(move),
                    advice=START_AGAIN,
                )

    def _linked(self, commits: Sequence[str]) -> list[Move]:
        """C5 by either account: each commit was pushed on its own, straight onto the one before it."""
        moves = [self._own_push(commit) for commit in commits]
        for earlier, later in pairwise(moves):
            if later.before != earlier.after:
                raise CheckFailed(
                    "C5",
                    f"the push of {later.after} did not start from the commit before it",
                    expected=earlier.after,
                    found=later.before,
                    advice=START_AGAIN,
                )
        return moves

    def _own_push(self, commit: str) -> Move:
        move = self.arrival(commit)
        if move is None:
            raise CheckFailed(
                "C5",
                f"{commit} has no push of its own to {self}",
                advice=f"Commits pushed together make one event, for the last of them. {START_AGAIN}",
            )
        if move.kind == CREATION and not move.events:
            raise CheckFailed(
                "C5",
                f"{commit} came with the creation of {self}, for which GitHub makes no PushEvent",
                advice=START_AGAIN,
            )
        if len(move.events) > 1:
            raise CheckFailed(
                "C5",
                f"the push of {commit} has more than one event",
                found=", ".join(event.id for event in move.events),
                advice=START_AGAIN,
            )
        for event in move.events:
            if event.repository.lower() != self.repository.lower():
                raise CheckFailed(
                    "C5",
                    f"the push of {commit} went to another repository",
                    expected=self.repository,
                    found=event.repository,
                    advice="If the repository was renamed, give it its old name back.",
                )
            if not event.public:
                raise CheckFailed(
                    "C5",
                    f"{commit} was pushed while {self.repository} was private",
                    advice=f"Make the repository public. {START_AGAIN}",
                )
        return move

    def _check_events(self, moves: Iterable[Move]) -> None:
        missing = [self._why_no_event(move) for move in moves if not move.events]
        if missing:
            # Nobody should wait for one event when another is gone for good.
            raise min(missing, key=lambda error: isinstance(error, TooEarly))

    def _limit_passed(self, move: Move) -> str | None:
        """The limit of GitHub's window that explains why a move has no event, if one does."""
        events = self.history.events
        if self.history.server_time - move.time >= _NEARLY_EXPIRED:
            return f"{WINDOW.days} days"
        if len(events) > _NEARLY_FULL and all(event.time >= move.time for event in events):
            return f"{WINDOW_EVENTS} events"
        return None

    def _why_no_event(self, move: Move) -> SealrunError:
        push, age = f"the push of {move.after}", self.history.server_time - move.time
        if limit := self._limit_passed(move):
            return CheckFailed(
                "C5",
                f"{push} has left GitHub's window of {limit}",
                found=self.describe(move),
                advice=START_AGAIN,
            )
        if age < LATENCY:
            return TooEarly(
                f"C5: {push} is not among GitHub's events yet",
                min(POLL_SECONDS, (LATENCY - age).total_seconds()),
                advice=f"That mostly takes minutes, and at worst until {show_time(move.time + LATENCY)}.",
            )
        return CheckFailed(
            "C5",
            f"{push} has no public event, although it is more than six hours old",
            found=self.describe(move),
            advice=START_AGAIN,
        )
