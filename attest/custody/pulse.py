"""A pulse of either beacon: the pins, the target, and checks C8 to C10."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from cryptography import x509
from pydantic import Field, StrictInt, StrictStr, StringConstraints

from attest.custody import drand, nist
from attest.custody.replies import Hex256, Hex512, stored, unreadable_fails
from attest.records import Files, Record
from attest.times import show_span, show_time
from bootstrap.errors import CheckFailed

PULSE_FILE = "pulse.json"
PREVIOUS_FILE = "previous.json"

_LAST_SECOND = 2**37


class NistPins(Record):
    """NIST's chain, and the SHA-512 digests of the certificates that may sign its pulses."""

    kind: Literal["nist"] = "nist"
    chain: Annotated[StrictInt, Field(ge=1, lt=2**53)] = 2
    certificates: Annotated[tuple[Hex512, ...], Field(min_length=1)]


class DrandPins(Record):
    """A drand network. The defaults are quicknet's; times are in seconds."""

    kind: Literal["drand"] = "drand"
    chain: Hex256 = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971"
    public_key: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{192}$", to_lower=True)] = (
        "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c"
        "8c4b450b6a0a6c3ac6a5776a2d1064510d1fec758c921cc22b0e17e63aaf4bcb"
        "5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
    )
    genesis_time: Annotated[StrictInt, Field(ge=0, lt=_LAST_SECOND)] = 1692803367
    period: Annotated[StrictInt, Field(ge=1, le=86400)] = 3

    def round_time(self, number: int) -> datetime:
        seconds = self.genesis_time + self.period * (number - 1)
        if seconds >= _LAST_SECOND:
            raise CheckFailed(
                "C8", f"round {number} is thousands of years away", advice="Authorize a nearer round."
            )
        return datetime.fromtimestamp(seconds, UTC)


BeaconPins = Annotated[NistPins | DrandPins, Field(discriminator="kind")]


class PulseTarget(Record):
    """One pulse: NIST's chain and pulse index, or drand's chain hash and round."""

    beacon: Literal["nist", "drand"]
    chain: StrictInt | StrictStr
    index: Annotated[StrictInt, Field(ge=1, lt=2**53)]


@dataclass(frozen=True)
class VerifiedPulse:
    """A pulse for which C8 and C9 hold. `signers` are certificate digests, or drand's public key."""

    target: PulseTarget
    time: datetime
    output: bytes
    previous_output: bytes | None
    signers: tuple[str, ...]


def certificate_file(digest: str) -> str:
    return f"certificate-{digest[:16]}.pem"


def check_target(pins: BeaconPins, target: PulseTarget) -> None:
    if (target.beacon, target.chain) != (pins.kind, pins.chain):
        raise CheckFailed(
            "C8",
            "the pulse is not on the pinned beacon and chain",
            expected=f"{pins.kind} chain {pins.chain}",
            found=f"{target.beacon} chain {target.chain}",
            advice="The [beacon] table of protocol.toml must name the chain that is in use.",
        )


def verify_pulse(pins: BeaconPins, target: PulseTarget, files: Files) -> VerifiedPulse:
    """C8 and C9."""
    check_target(pins, target)
    with unreadable_fails("C8"):
        if isinstance(pins, NistPins):
            return _verify_nist(pins, target, files)
        stated = drand.parse_round(stored(files, PULSE_FILE), PULSE_FILE)
    drand.check_round(stated, target.index, pins.public_key)
    return VerifiedPulse(target, pins.round_time(target.index), stated.output, None, (pins.public_key,))


def _verify_nist(pins: NistPins, target: PulseTarget, files: Files) -> VerifiedPulse:
    pulse, previous = (nist.parse_pulse(stored(files, name), name) for name in (PULSE_FILE, PREVIOUS_FILE))
    nist.check_place(pulse, pins.chain, target.index, "pulse")
    signers = tuple(dict.fromkeys([pulse.certificate_id, previous.certificate_id]))
    certificates: dict[str, x509.Certificate] = {}
    for name in map(certificate_file, signers):
        if name in files:
            certificates |= nist.parse_certificates(files[name], name)
    nist.check_pair(pulse, previous, certificates, pins.certificates)
    return VerifiedPulse(
        target, pulse.time, bytes.fromhex(pulse.output_value), bytes.fromhex(previous.output_value), signers
    )


def check_delay(pulse_time: datetime, pushed_at: datetime, delay: timedelta) -> None:
    """C10."""
    lead = pulse_time - pushed_at
    if lead < delay:
        side = "before" if lead < timedelta(0) else "after"
        raise CheckFailed(
            "C10",
            "the pulse came too soon for the authorization",
            expected=f"at least {show_span(delay)} after the push at {show_time(pushed_at)}",
            found=f"{show_time(pulse_time)}, {show_span(lead)} {side} it",
            advice="This authorization can give no official result. Start again from a new anchor.",
        )


def unknown_signers(pins: BeaconPins, pulse: VerifiedPulse) -> list[str]:
    """What vouched for the pulse on the author's word alone, since this release does not know it."""
    if isinstance(pins, NistPins):
        return [signer for signer in pulse.signers if signer not in nist.GENUINE_CERTIFICATES]
    if pins == DrandPins():
        return []
    # A round's time is not signed: it follows from the schedule. So trust in a key alone is not enough.
    return [f"{pins.public_key}:{pins.chain}:{pins.genesis_time}:{pins.period}"]
