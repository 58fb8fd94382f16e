"""The beacons: fetch a pulse, choose a future one, and ask whether a stranger's pulse is genuine."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509

from attest.custody import drand, nist
from attest.custody.pulse import (
    PREVIOUS_FILE,
    PULSE_FILE,
    BeaconPins,
    DrandPins,
    NistPins,
    PulseTarget,
    VerifiedPulse,
    certificate_file,
    check_target,
    verify_pulse,
)
from attest.custody.replies import Hex, Reply
from attest.records import parse_record
from attest.sources.endpoints import Endpoints
from attest.sources.http import Response, fetch, garbled_is_unknown
from attest.times import show_span, show_time
from bootstrap.errors import BadInput, CannotTell, CheckFailed, TooEarly

STALE_AFTER = timedelta(minutes=10)
# NIST changes its certificate a day or two before the end, and a gap delays every later index.
CERTIFICATE_MARGIN = timedelta(days=7)
POLL_SECONDS = {"nist": 15.0, "drand": 3.0}

_NOT_OUT = (404, 425)
_FORGED = "Do not trust this pulse: the beacon that you named did not publish it."


@dataclass(frozen=True)
class PulseForecast:
    """A future pulse. It may come after `due`, but never before."""

    target: PulseTarget
    due: datetime


class _DrandInfo(Reply):
    public_key: Hex
    genesis_time: int
    period: int


def fetch_pulse(endpoints: Endpoints, pins: BeaconPins, target: PulseTarget) -> dict[str, bytes]:
    """The replies that `verify_pulse` needs. They are readable, but not yet verified."""
    check_target(pins, target)
    response = _ask(endpoints, pins, target.index)
    if response.status in _NOT_OUT:
        due = pulse_due(endpoints, pins, target)
        left = (due - response.date).total_seconds() if response.date else 0.0
        raise TooEarly(
            f"{pins.kind} pulse {target.index} is not out yet",
            max(left, POLL_SECONDS[pins.kind]),
            advice=f"Nothing is spent. It is due at {show_time(due)}, and may be late.",
        )
    if isinstance(pins, NistPins):
        return _with_predecessor(endpoints, pins, response, target.index)
    _round_in(response, target.index)
    return {PULSE_FILE: response.body}


def plan_pulse(endpoints: Endpoints, pins: BeaconPins, now: datetime, earliest: datetime) -> PulseForecast:
    """The first pulse that cannot come before `earliest`, provided that the beacon is healthy `now`."""
    if isinstance(pins, NistPins):
        return _plan_nist(endpoints, pins, now, earliest)
    response = _ask(endpoints, pins, "latest")
    latest = PulseTarget(beacon="drand", chain=pins.chain, index=_round_in(response).round)
    return _forecast(
        verify_pulse(pins, latest, {PULSE_FILE: response.body}), timedelta(seconds=pins.period), now, earliest
    )


def pulse_due(endpoints: Endpoints, pins: BeaconPins, target: PulseTarget) -> datetime:
    """The earliest time of a pulse that is not out; for one that is, a time at which it was out."""
    check_target(pins, target)
    if isinstance(pins, DrandPins):
        return pins.round_time(target.index)
    latest = _pulse_in(_latest_nist(endpoints))
    if latest.chain_index != pins.chain:
        raise CannotTell(
            f"NIST is on chain {latest.chain_index}, so chain {pins.chain} has no schedule",
            advice="If that chain ended before the pulse, the study needs a new anchor and new pins.",
        )
    try:
        return latest.time + timedelta(milliseconds=latest.period) * (target.index - latest.pulse_index)
    except OverflowError as error:
        raise CannotTell(f"pulse {target.index} is thousands of years away") from error


def confirm_signers(endpoints: Endpoints, pins: BeaconPins, pulse: VerifiedPulse) -> None:
    """Ask the service itself whether this pulse, and what vouched for it, are its own."""
    if isinstance(pins, DrandPins):
        _confirm_network(endpoints, pins)
    index = pulse.target.index
    response = _ask(endpoints, pins, index)
    if response.status in _NOT_OUT and not _should_be_out(endpoints, pins, index):
        raise CheckFailed(
            "C8", f"the beacon has published no pulse {index} on chain {pins.chain}", advice=_FORGED
        )
    if isinstance(pins, DrandPins):
        output = _round_in(response, index).output
    else:
        # The output is a hash over the signer's digest and, through the link, over the predecessor's too.
        output = bytes.fromhex(_pulse_in(response, (pins.chain, index)).output_value)
    if output != pulse.output:
        raise CheckFailed(
            "C8",
            f"the beacon's own pulse {index} is another one",
            expected=output.hex(),
            found=pulse.output.hex(),
            advice=_FORGED,
        )


def current_certificate(endpoints: Endpoints) -> tuple[nist.Pulse, x509.Certificate]:
    """NIST's latest pulse, and the certificate that it names and verifies under."""
    latest = _pulse_in(_latest_nist(endpoints))
    _, certificate = _certificate(endpoints, latest.certificate_id)
    nist.check_signed(latest, {latest.certificate_id: certificate}, [latest.certificate_id])
    return latest, certificate


def _ask(endpoints: Endpoints, pins: BeaconPins, index: int | str) -> Response:
    if isinstance(pins, NistPins):
        return fetch(endpoints, f"{endpoints.nist_url}/chain/{pins.chain}/pulse/{index}")
    return fetch(endpoints, f"{endpoints.drand_url}/{pins.chain}/public/{index}")


def _latest_nist(endpoints: Endpoints) -> Response:
    return fetch(endpoints, f"{endpoints.nist_url}/pulse/last")


def _should_be_out(endpoints: Endpoints, pins: BeaconPins, index: int) -> bool:
    """A service that is merely unwell also answers 404, and that must accuse nobody."""
    if isinstance(pins, DrandPins):
        return _round_in(_ask(endpoints, pins, "latest")).round >= index
    latest = _pulse_in(_latest_nist(endpoints))
    return (latest.chain_index, latest.pulse_index) >= (pins.chain, index)


def _pulse_in(response: Response, place: tuple[int, int] | None = None) -> nist.Pulse:
    with garbled_is_unknown(response.url):
        pulse = nist.parse_pulse(response.content(), "the pulse")
        if place not in (None, (pulse.chain_index, pulse.pulse_index)) or pulse.pulse_index < 1:
            raise BadInput(f"it holds pulse {pulse.pulse_index} of chain {pulse.chain_index}")
    return pulse


def _round_in(response: Response, number: int | None = None) -> drand.Round:
    with garbled_is_unknown(response.url):
        stated = drand.parse_round(response.content(), "the round")
        if number not in (None, stated.round):
            raise BadInput(f"it holds round {stated.round}")
    return stated


def _certificate(endpoints: Endpoints, digest: str) -> tuple[bytes, x509.Certificate]:
    response = fetch(endpoints, f"{endpoints.nist_url}/certificate/{digest}")
    with garbled_is_unknown(response.url):
        certificates = nist.parse_certificates(response.content(), "it")
        if digest not in certificates:
            raise BadInput("it holds another certificate")
    return response.body, certificates[digest]


def _with_predecessor(
    endpoints: Endpoints, pins: NistPins, response: Response, index: int
) -> dict[str, bytes]:
    pulse = _pulse_in(response, (pins.chain, index))
    earlier = _ask(endpoints, pins, index - 1)
    previous = _pulse_in(earlier, (pins.chain, index - 1))
    files = {PULSE_FILE: response.body, PREVIOUS_FILE: earlier.body}
    for digest in dict.fromkeys([pulse.certificate_id, previous.certificate_id]):
        files[certificate_file(digest)], _ = _certificate(endpoints, digest)
    return files


def _plan_nist(endpoints: Endpoints, pins: NistPins, now: datetime, earliest: datetime) -> PulseForecast:
    response = _latest_nist(endpoints)
    latest = _pulse_in(response)
    target = PulseTarget(beacon="nist", chain=latest.chain_index, index=latest.pulse_index)
    check_target(pins, target)
    files = _with_predecessor(endpoints, pins, response, target.index)
    forecast = _forecast(
        verify_pulse(pins, target, files), timedelta(milliseconds=latest.period), now, earliest
    )
    if latest.status_code & nist.ENDS_CHAIN:
        raise CheckFailed(
            "C8",
            f"NIST has ended chain {pins.chain}",
            advice="Wait for the next chain and pin it, or use drand.",
        )
    name = certificate_file(latest.certificate_id)
    end = nist.parse_certificates(files[name], name)[latest.certificate_id].not_valid_after_utc
    if end - forecast.due < CERTIFICATE_MARGIN:
        raise CheckFailed(
            "C8",
            "NIST's certificate ends too near the pulse, which a new and unpinned one might sign",
            expected=f"an end at least {CERTIFICATE_MARGIN.days} days after {show_time(forecast.due)}",
            found=show_time(end),
            advice="Wait for the new certificate and pin it with `attest pin`, or use drand.",
        )
    return forecast


def _forecast(latest: VerifiedPulse, period: timedelta, now: datetime, earliest: datetime) -> PulseForecast:
    if abs(now - latest.time) > STALE_AFTER:
        raise CannotTell(
            "the beacon's latest pulse is stale" if latest.time < now else "the beacon's clock is ahead",
            expected=f"a pulse within {show_span(STALE_AFTER)} of {show_time(now)}",
            found=show_time(latest.time),
            advice="Nothing is spent. Try again when the beacon has recovered.",
        )
    steps = max(-((latest.time - earliest) // period), 1)
    target = latest.target.model_copy(update={"index": latest.target.index + steps})
    return PulseForecast(target, latest.time + period * steps)


def _confirm_network(endpoints: Endpoints, pins: DrandPins) -> None:
    response = fetch(endpoints, f"{endpoints.drand_url}/{pins.chain}/info")
    if response.status == 404:
        raise CheckFailed("C8", f"the drand relay knows no chain {pins.chain}", advice=_FORGED)
    with garbled_is_unknown(response.url):
        info = parse_record(_DrandInfo, response.content(), "the chain's description")
    for name, served in info:
        if served != getattr(pins, name):
            raise CheckFailed(
                "C8",
                f"the pinned {name} is not that of the drand chain",
                expected=served,
                found=getattr(pins, name),
                advice=_FORGED,
            )
