"""C4: the authorization file, which commits the author to one future pulse and one runtime."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, StrictInt

from attest.custody.branch import START_AGAIN
from attest.custody.history import LATENCY, WINDOW
from attest.custody.pulse import PulseTarget
from attest.records import CommitId, Record, Sha256, canonical, parse_record
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed

# GitHub's events can be six hours late, so no shorter history is known to be complete.
MINIMUM_DELAY = LATENCY
# By then the anchor has left GitHub's window of events.
MAXIMUM_DELAY = WINDOW
MAX_AUTHORIZATION_BYTES = 4096


class Authorization(Record):
    version: Literal[1]
    source_commit: CommitId
    pulse: PulseTarget
    delay_seconds: StrictInt = Field(ge=0, le=int(MAXIMUM_DELAY.total_seconds()))
    receipt_sha256: Sha256

    @property
    def delay(self) -> timedelta:
        return timedelta(seconds=self.delay_seconds)


def verify_authorization(data: bytes, source_commit: str) -> Authorization:
    """C4. The model has no field for a certificate or a key, so the file cannot name one."""
    if len(data) > MAX_AUTHORIZATION_BYTES:
        raise CheckFailed(
            "C4", f"{names.AUTHORIZATION} is over {MAX_AUTHORIZATION_BYTES} bytes", advice=START_AGAIN
        )
    try:
        authorization = parse_record(Authorization, data, names.AUTHORIZATION)
        exact = canonical(authorization)
    except BadInput as error:
        raise CheckFailed("C4", error.problem, advice=START_AGAIN) from error
    if data != exact:
        raise CheckFailed(
            "C4",
            f"{names.AUTHORIZATION} is not canonical JSON",
            expected=exact,
            found=data,
            advice=START_AGAIN,
        )
    if authorization.source_commit != source_commit:
        raise CheckFailed(
            "C4",
            "the authorization names another source commit",
            expected=source_commit,
            found=authorization.source_commit,
            advice=START_AGAIN,
        )
    if authorization.delay < MINIMUM_DELAY:
        raise CheckFailed(
            "C4",
            "the authorized delay is too short",
            expected=f"at least {MINIMUM_DELAY}",
            found=authorization.delay,
            advice=START_AGAIN,
        )
    return authorization
