"""What the readers of an outside service's replies have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from attest.records import Files
from bootstrap.errors import BadInput, CheckFailed

Hex = Annotated[str, StringConstraints(pattern=r"^([0-9a-fA-F]{2})*$", to_lower=True)]
Hex256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
Hex512 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{128}$", to_lower=True)]


def parse_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    # The bounds leave room to add a delay or a window without overflow.
    if moment.tzinfo is None or not 1970 <= moment.year <= 9000:
        raise ValueError("a time needs a zone, and a year from 1970 to 9000")
    return moment.astimezone(UTC)


def _checked_time(text: str) -> str:
    parse_time(text)
    return text


TimeText = Annotated[str, AfterValidator(_checked_time)]


class Reply(BaseModel):
    """Part of a service's reply. Services add keys over time, so unknown ones are passed over."""

    model_config = ConfigDict(frozen=True, strict=True, extra="ignore", defer_build=True)


def stored(files: Files, name: str) -> bytes:
    if name not in files:
        raise BadInput(f"{name} is missing")
    return files[name]


@contextmanager
def unreadable_fails(check: str) -> Iterator[None]:
    """Evidence that cannot be read fails the check that needs it."""
    try:
        yield
    except BadInput as error:
        raise CheckFailed(check, error.problem, advice="Use the replies exactly as they came.") from error
