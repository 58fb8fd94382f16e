"""A stand-in for NIST's beacon that signs its pulses with a real RSA key."""

import hashlib
import json
import re
import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from pydantic import JsonValue

from attest.custody import nist
from attest.custody.pulse import NistPins
from attest.rehearsal.services.certificates import YEAR, issue, pem
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.server import Answer, Request, Service

PERIOD = timedelta(minutes=1)
FIRST_INDEX = 3_000_000

# A pulse needs its predecessor's output, but signing every pulse of a skipped month would take a minute.
# So after a longer jump, or before the first request, signing starts afresh a few pulses back, and the
# first pulse of such a run does not link to its predecessor.
_LONGEST_RUN = 500
_RUN_UP = 16

_NOTHING = "00" * 64
_NOT_AVAILABLE = Answer(404, b"Pulse Not Available.", {"Content-Type": "text/plain"})


@cache
def _key(number: int) -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


class NistBeacon(Service):
    """One pulse a minute, signed when it is first asked for. Change a pulse before anyone reads it.

    lateness    how long after its time a pulse is served
    chain       the chain that it serves
    """

    def __init__(self, clock: Clock, url: str):
        super().__init__(clock, url)
        self.lateness = timedelta(0)
        self.chain = 2
        self._start = clock.now()
        self._origin = (FIRST_INDEX, self._start.replace(second=0, microsecond=0))
        self._secret = secrets.token_bytes(32)
        self._gaps: dict[int, timedelta] = {}
        self._stalled_at: int | None = None
        self._signers: list[tuple[int, rsa.RSAPrivateKey, str]] = []
        self._certificates: dict[str, bytes] = {}
        self._replies: dict[int, bytes] = {}
        self._recorded: dict[int, bytes] = {}
        self._signed_faults: defaultdict[int, dict[str, JsonValue]] = defaultdict(dict)
        self._later_faults: defaultdict[int, dict[str, JsonValue]] = defaultdict(dict)

    def pins(self) -> NistPins:
        """Pins for every certificate so far. Take them before `rotate` to leave the new one unpinned."""
        self._first_signer()
        return NistPins(chain=self.chain, certificates=tuple(self._certificates))

    def time_of(self, index: int) -> datetime:
        origin, time = self._origin
        lost = sum((gap for after, gap in self._gaps.items() if after <= index), timedelta(0))
        return time + PERIOD * (index - origin) + lost

    def latest_index(self) -> int:
        if self._stalled_at is not None:
            return self._stalled_at
        now = self.clock.now() - self.lateness
        return bisect_right(range(10 * FIRST_INDEX), now, key=self.time_of) - 1

    def gap(self, index: int, length: timedelta) -> None:
        """Pulse `index`, and so every later one, comes `length` late."""
        self._gaps[index] = length
        self._forget(index)

    def stall(self, stalled: bool = True) -> None:
        """Serve nothing newer than the present pulse, as in an outage, until `stall(False)`."""
        self._stalled_at = self.latest_index() if stalled else None

    def rotate(self, index: int, start: datetime | None = None, end: datetime | None = None) -> str:
        """Sign from pulse `index` on under a new certificate, valid `start` to `end`; give its digest."""
        self._first_signer()
        self._forget(index)
        return self._add_signer(index, start, end)

    def tamper(self, index: int, signed: bool = False, **fields: JsonValue) -> None:
        """Replace fields of a pulse, by their JSON names or `previous` for the link.

        With `signed` the beacon itself errs and signs the fault. Otherwise the reply changes afterwards.
        """
        (self._signed_faults if signed else self._later_faults)[index].update(fields)
        if signed:
            self._forget(index)

    def serve_recorded(self, pulses: Sequence[bytes], certificates: Sequence[bytes]) -> None:
        """Serve real replies, each from its own time on. Simulated pulses lead up to them, and follow."""
        for certificate in certificates:
            self._certificates |= dict.fromkeys(nist.parse_certificates(certificate, "it"), certificate)
        parsed = {reply: nist.parse_pulse(reply, "a recorded pulse") for reply in pulses}
        self._replies.clear()
        self._gaps.clear()
        for number, reply in enumerate(sorted(parsed, key=lambda reply: parsed[reply].pulse_index)):
            pulse = parsed[reply]
            self._recorded[pulse.pulse_index] = reply
            if number == 0:
                self.chain, self._origin = pulse.chain_index, (pulse.pulse_index, pulse.time)
            elif lost := pulse.time - self.time_of(pulse.pulse_index):
                self._gaps[pulse.pulse_index] = lost

    def answer(self, request: Request) -> Answer:
        if request.path.startswith("/certificate/"):
            self._first_signer()
            certificate = self._certificates.get(request.path.removeprefix("/certificate/").lower())
            return Answer(200, certificate) if certificate else Answer(404, b"Certificate Not Available.")
        latest = self.latest_index()
        asked = re.fullmatch(rf"/chain/{self.chain}/pulse/([0-9]{{1,18}})", request.path)
        index = latest if request.path == "/pulse/last" else int(asked[1]) if asked else 0
        if not _RUN_UP < index <= latest:
            return _NOT_AVAILABLE
        reply = self._reply(index)
        if index in self._later_faults:
            reply = _encode(_changed(json.loads(reply)["pulse"], self._later_faults[index]))
        return Answer(200, reply, {"Content-Type": "application/json"})

    def _first_signer(self) -> None:
        """Make the first key only when it is needed, since that takes a while."""
        if not self._signers:
            self._add_signer(0, None, None)

    def _add_signer(self, index: int, start: datetime | None, end: datetime | None) -> str:
        key = _key(len(self._signers) % 2)
        certificate: x509.Certificate = issue(
            "Sealrun rehearsal beacon", key, start or self._start - YEAR, end or self._start + YEAR
        )
        digest = nist.certificate_digest(certificate)
        self._certificates[digest] = pem(certificate)
        self._signers.append((index, key, digest))
        return digest

    def _forget(self, index: int) -> None:
        self._replies = {earlier: reply for earlier, reply in self._replies.items() if earlier < index}

    def _reply(self, index: int) -> bytes:
        known = self._replies | self._recorded
        if index not in known:
            self._first_signer()
            below = max((earlier for earlier in known if 0 < index - earlier <= _LONGEST_RUN), default=None)
            output = nist.parse_pulse(known[below], "a pulse").output_value if below else _NOTHING
            for number in range((below or index - _RUN_UP) + 1, index + 1):
                self._replies[number], output = self._sign(number, output)
        return known.get(index) or self._replies[index]

    def _random(self, index: int) -> bytes:
        return hashlib.sha512(self._secret + index.to_bytes(8)).digest()

    def _sign(self, index: int, previous: str) -> tuple[bytes, str]:
        since, key, digest = [signer for signer in self._signers if signer[0] <= index][-1]
        chain_url = f"{self.url}/chain/{self.chain}"
        flags = {
            nist.NOT_OPENED: index - 1 in self._recorded,
            nist.AFTER_GAP: index in self._gaps,
            nist.NEW_CERTIFICATE: index == since,
        }
        fields: dict[str, JsonValue] = {
            "uri": f"{chain_url}/pulse/{index}",
            "version": "2.0",
            "cipherSuite": 0,
            "period": PERIOD // timedelta(milliseconds=1),
            "certificateId": digest,
            "chainIndex": self.chain,
            "pulseIndex": index,
            "timeStamp": f"{self.time_of(index):%Y-%m-%dT%H:%M:%S}.000Z",
            "localRandomValue": self._random(index).hex().upper(),
            "external": {"sourceId": _NOTHING, "statusCode": 0, "value": _NOTHING},
            "precommitmentValue": hashlib.sha512(self._random(index + 1)).hexdigest().upper(),
            "statusCode": sum(bit for bit, raised in flags.items() if raised),
            "signatureValue": "",
            "outputValue": _NOTHING,
        }
        fields = _changed(fields, {"previous": previous.upper(), **self._signed_faults.get(index, {})})
        message = nist.Pulse.model_validate(fields).signed_bytes()
        signature = key.sign(message, padding.PKCS1v15(), hashes.SHA512())
        output = hashlib.sha512(message + signature).hexdigest().upper()
        return _encode(fields | {"signatureValue": signature.hex().upper(), "outputValue": output}), output


def _changed(fields: dict[str, JsonValue], changes: dict[str, JsonValue]) -> dict[str, JsonValue]:
    changed = fields | changes
    if "previous" in changed:
        values = dict.fromkeys(nist.LINKS, _NOTHING) | {"previous": changed.pop("previous")}
        changed["listValues"] = [{"type": kind, "value": value} for kind, value in values.items()]
    return changed


def _encode(fields: dict[str, JsonValue]) -> bytes:
    return json.dumps({"pulse": fields}).encode()
