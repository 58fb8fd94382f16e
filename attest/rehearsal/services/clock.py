"""The time of the simulated world."""

from datetime import UTC, datetime, timedelta


class Clock:
    """A clock that moves only when it is told to. It starts at the real time unless given another."""

    def __init__(self, start: datetime | None = None):
        self.set(start or datetime.now(UTC).replace(microsecond=0))

    def now(self) -> datetime:
        return self._now

    def set(self, moment: datetime) -> None:
        self._now = moment.astimezone(UTC)

    def advance(self, span: timedelta) -> None:
        self._now += span
