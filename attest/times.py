"""How messages spell moments and spans."""

from datetime import UTC, datetime, timedelta


def show_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def show_span(span: timedelta) -> str:
    minutes, seconds = divmod(round(abs(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min"), (seconds, "s")) if count]
    return " ".join(parts) or "0 s"
