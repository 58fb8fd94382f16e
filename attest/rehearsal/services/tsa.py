"""A stand-in for an RFC 3161 timestamp authority, under a root of its own."""

import hashlib

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from rfc3161_client import TimeStampRequest
from rfc3161_client._rust import parse_timestamp_request

from attest.rehearsal.services.certificates import YEAR, issue, make_authority, pem, quick_key
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.server import Answer, Request, Service

_INTEGER, _OCTETS, _OID, _TIME, _SEQUENCE, _SET, _FIRST = 0x02, 0x04, 0x06, 0x18, 0x30, 0x31, 0xA0

_SIGNED_DATA = "1.2.840.113549.1.7.2"
_TST_INFO = "1.2.840.113549.1.9.16.1.4"
_CONTENT_TYPE = "1.2.840.113549.1.9.3"
_MESSAGE_DIGEST = "1.2.840.113549.1.9.4"
_SIGNING_CERTIFICATE = "1.2.840.113549.1.9.16.2.47"
_SHA256 = "2.16.840.1.101.3.4.2.1"
_ECDSA_WITH_SHA256 = "1.2.840.10045.4.3.2"
_EXAMPLE_POLICY = "2.999.1"


class TimestampAuthority(Service):
    """It stamps each request with the clock's time.

    root_pem    the root certificate that an auditor would trust
    status      the PKIStatus of its replies; 2 is a rejection, with no token
    """

    def __init__(self, clock: Clock, url: str):
        super().__init__(clock, url)
        start, end = clock.now() - YEAR, clock.now() + YEAR
        root = make_authority("Sealrun rehearsal timestamp root", start, end)
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        self._key = quick_key()
        self._certificate = issue(
            "Sealrun rehearsal timestamps", self._key, start, end, root, [(usage, True)]
        )
        self.root_pem = pem(root.certificate)
        self.status = 0

    def answer(self, request: Request) -> Answer:
        if request.headers.get("content-type") != "application/timestamp-query":
            return Answer(415)
        try:
            query = parse_timestamp_request(request.body)
        except ValueError:
            return Answer(400)
        token = b"" if self.status else self._token(self._statement(query))
        reply = _sequence(_sequence(_integer(self.status)), token)
        return Answer(200, reply, {"Content-Type": "application/timestamp-reply"})

    def _statement(self, query: TimeStampRequest) -> bytes:
        imprint = query.message_imprint
        return _sequence(
            _integer(1),
            _oid(_EXAMPLE_POLICY),
            _sequence(_sequence(_oid(imprint.hash_algorithm.dotted_string)), _der(_OCTETS, imprint.message)),
            _integer(len(self.requests)),
            _der(_TIME, f"{self.clock.now():%Y%m%d%H%M%S}Z".encode()),
            b"" if query.nonce is None else _integer(query.nonce),
        )

    def _token(self, statement: bytes) -> bytes:
        """The statement as CMS SignedData (RFC 5652), which cryptography can write for plain data only."""
        certificate = self._certificate.public_bytes(serialization.Encoding.DER)
        values = {
            _CONTENT_TYPE: _oid(_TST_INFO),
            _MESSAGE_DIGEST: _digest(statement),
            _SIGNING_CERTIFICATE: _sequence(_sequence(_sequence(_digest(certificate)))),
        }
        attributes = sorted(_sequence(_oid(name), _der(_SET, value)) for name, value in values.items())
        signer = _sequence(
            _integer(1),
            _sequence(self._certificate.issuer.public_bytes(), _integer(self._certificate.serial_number)),
            _sequence(_oid(_SHA256)),
            _der(_FIRST, *attributes),
            _sequence(_oid(_ECDSA_WITH_SHA256)),
            _der(_OCTETS, self._key.sign(_der(_SET, *attributes), ec.ECDSA(hashes.SHA256()))),
        )
        signed_data = _sequence(
            _integer(3),
            _der(_SET, _sequence(_oid(_SHA256))),
            _sequence(_oid(_TST_INFO), _der(_FIRST, _der(_OCTETS, statement))),
            _der(_FIRST, certificate),
            _der(_SET, signer),
        )
        return _sequence(_oid(_SIGNED_DATA), _der(_FIRST, signed_data))


def _der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8)
    return bytes([tag, 0x80 | len(length)]) + length + content


def _sequence(*parts: bytes) -> bytes:
    return _der(_SEQUENCE, *parts)


def _integer(value: int) -> bytes:
    return _der(_INTEGER, value.to_bytes(value.bit_length() // 8 + 1))


def _digest(data: bytes) -> bytes:
    return _der(_OCTETS, hashlib.sha256(data).digest())


def _oid(dotted: str) -> bytes:
    first, second, *rest = map(int, dotted.split("."))
    encoded = bytearray()
    for arc in (40 * first + second, *rest):
        encoded += bytes(
            0x80 | arc >> shift & 0x7F for shift in range(7 * ((arc.bit_length() - 1) // 7), 0, -7)
        )
        encoded.append(arc & 0x7F)
    return _der(_OID, bytes(encoded))
