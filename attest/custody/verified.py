"""C5 to C10 together. The job makes these checks before the outcomes, and the auditor makes them again."""

from dataclasses import dataclass
from datetime import datetime

from attest.custody.commits import Registration
from attest.custody.pulse import VerifiedPulse, check_delay, verify_pulse
from attest.custody.pushes import VerifiedPushes, check_pushes, check_quiet, parse_history
from attest.custody.seed import derive_seeds
from attest.records import Files


@dataclass(frozen=True)
class Custody:
    registration: Registration
    pushes: VerifiedPushes
    server_time: datetime
    pulse: VerifiedPulse

    @property
    def seeds(self) -> dict[str, str]:
        return derive_seeds(self.registration, self.pulse)


def verify_custody(registration: Registration, github: Files, beacon: Files, public_head: str) -> Custody:
    chain, authorization = registration.chain, registration.authorization
    history = parse_history(github)
    pushes = check_pushes(history, chain, authorization.delay)  # C5, C6, C7
    pulse = verify_pulse(registration.protocol.beacon, authorization.pulse, beacon)  # C8, C9
    check_delay(pulse.time, pushes.authorization.pushed_at, authorization.delay)  # C10
    check_quiet(history, chain, pulse.time, public_head)  # C6 up to the pulse, and C1 after it
    return Custody(registration, pushes, history.server_time, pulse)
