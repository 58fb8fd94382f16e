"""NIST Randomness Beacon 2.0: a pulse's signed form, and checks C8 and C9."""

import hashlib
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Annotated, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from pydantic import ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from attest.custody.replies import Hex, Hex512, Reply, TimeText, parse_time
from attest.records import parse_record
from attest.times import show_time
from bootstrap.errors import BadInput, CheckFailed

# SHA-512 of the DER of each certificate that is known to have signed NIST's pulses, oldest first.
GENUINE_CERTIFICATES = (
    "5501e3d72bc42f3b96e16de4dcadcb16768e109662bd16d667d5fd9aee585af3"
    "1bbdc5dd4f53592276064b53dddd76c8f3604b2a41db6e09f78f82bb5d6569e7",
    "e692b0f6b208322ac84c963e167245f6356c21f31fa95274b25e92329510b5a2"
    "10d5179afb6ee25e12dd9fc2691f49ed778d9a709aa3c2ea0f3ff2eaf8c47a62",
    "528943a555f5f8ca54423be6dfb95925a35c7b552046420e7d7cd072058a14d6"
    "536ad3a8e9754b6582f164a90b0cd86a65d659f5426a2659a947595d1c816c8c",
    "5b6386e6ac8a993bac8d99d6549deda44af82f2fa4a0e9c0025b6474ab0cbfca"
    "b67bfff264fda41aac003b0c9ee7fb77d2938dc0f286fb73cc8fa79864ec0c18",
)

LINKS = ("previous", "hour", "day", "month", "year")

# The bits of a pulse's status code.
NOT_OPENED, AFTER_GAP, NEW_CERTIFICATE, ENDS_CHAIN = 1, 2, 4, 8

U32 = Annotated[int, Field(ge=0, lt=2**32)]
Index = Annotated[int, Field(ge=0, lt=2**53)]
Ascii = Annotated[str, StringConstraints(pattern=r"^[ -~]*$")]

_NOT_AS_SIGNED = "Fetch the pulse again. If NIST serves the same bytes, this pulse cannot seed a study."


class _CamelCase(Reply):
    model_config = ConfigDict(alias_generator=to_camel)


class External(_CamelCase):
    source_id: Hex512
    status_code: U32
    value: Hex512


class Link(_CamelCase):
    type: str
    value: Hex512


class Pulse(_CamelCase):
    """A pulse as NIST states it. Nothing in it is verified."""

    uri: Ascii
    version: Ascii
    cipher_suite: U32
    period: Annotated[U32, Field(gt=0)]
    certificate_id: Hex512
    chain_index: Index
    pulse_index: Index
    time_stamp: TimeText
    local_random_value: Hex512
    external: External
    list_values: list[Link]
    precommitment_value: Hex512
    status_code: U32
    signature_value: Hex
    output_value: Hex512

    @model_validator(mode="after")
    def _has_each_link_once(self) -> Self:
        if sorted(link.type for link in self.list_values) != sorted(LINKS):
            raise ValueError(f"listValues must hold each of {', '.join(LINKS)} once")
        return self

    @property
    def time(self) -> datetime:
        return parse_time(self.time_stamp)

    def link(self, kind: str) -> str:
        return next(link.value for link in self.list_values if link.type == kind)

    def signed_bytes(self) -> bytes:
        """The service prefixes 4-byte lengths, although NISTIR 8213 describes 8-byte ones."""
        return b"".join(
            [
                _sized(self.uri.encode()),
                _sized(self.version.encode()),
                self.cipher_suite.to_bytes(4),
                self.period.to_bytes(4),
                _sized_hex(self.certificate_id),
                self.chain_index.to_bytes(8),
                self.pulse_index.to_bytes(8),
                _sized(self.time_stamp.encode()),
                _sized_hex(self.local_random_value),
                _sized_hex(self.external.source_id),
                self.external.status_code.to_bytes(4),
                _sized_hex(self.external.value),
                *(_sized_hex(self.link(kind)) for kind in LINKS),
                _sized_hex(self.precommitment_value),
                self.status_code.to_bytes(4),
            ]
        )


class _PulseReply(Reply):
    pulse: Pulse


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _sized_hex(text: str) -> bytes:
    return _sized(bytes.fromhex(text))


def parse_pulse(data: bytes, name: str) -> Pulse:
    return parse_record(_PulseReply, data, name).pulse


def certificate_digest(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA512()).hex()


def parse_certificates(pem: bytes, name: str) -> dict[str, x509.Certificate]:
    """The certificates of a PEM file, each under the digest by which a pulse would name it."""
    try:
        return {certificate_digest(found): found for found in x509.load_pem_x509_certificates(pem)}
    except (ValueError, x509.InvalidVersion) as error:
        raise BadInput(f"{name} is not a PEM certificate") from error


def check_place(pulse: Pulse, chain: int, index: int, role: str) -> None:
    if (pulse.chain_index, pulse.pulse_index) != (chain, index):
        raise CheckFailed(
            "C8",
            f"the {role} is not the one that is called for",
            expected=f"chain {chain}, pulse {index}",
            found=f"chain {pulse.chain_index}, pulse {pulse.pulse_index}",
            advice="Use the authorized pulse and, second, the one just before it.",
        )


def check_signed(pulse: Pulse, certificates: Mapping[str, x509.Certificate], pinned: Collection[str]) -> None:
    """C8 for one pulse: the pinned certificate that it names vouches for it, and for its output."""
    name = f"pulse {pulse.pulse_index}"
    certificate = certificates.get(pulse.certificate_id)
    if certificate is None:
        raise CheckFailed(
            "C8",
            f"the certificate that {name} names is not at hand",
            expected=pulse.certificate_id,
            found=", ".join(certificates) or "none",
            advice="Supply that certificate: the beacon serves it at certificate/ID.",
        )
    # This comes before the pins, so that nobody is told to pin a certificate that verifies nothing.
    _check_signature(pulse, certificate, name)
    if pulse.certificate_id not in pinned:
        raise CheckFailed(
            "C8",
            f"the certificate of {name} is not pinned",
            expected=", ".join(pinned),
            found=pulse.certificate_id,
            advice="Before a freeze, `attest pin` fetches NIST's certificate for review. "
            "A frozen study cannot change its pins.",
        )
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start <= pulse.time <= end:
        raise CheckFailed(
            "C8",
            f"the certificate of {name} was not valid at the pulse's time",
            expected=f"a time from {show_time(start)} to {show_time(end)}",
            found=show_time(pulse.time),
            advice="This pulse cannot seed a study.",
        )
    output = hashlib.sha512(pulse.signed_bytes() + bytes.fromhex(pulse.signature_value)).hexdigest()
    if pulse.output_value != output:
        raise CheckFailed(
            "C8",
            f"the output of {name} is not the hash of its signed fields and signature",
            expected=output,
            found=pulse.output_value,
            advice=_NOT_AS_SIGNED,
        )


def _check_signature(pulse: Pulse, certificate: x509.Certificate, name: str) -> None:
    if pulse.cipher_suite != 0:
        raise CheckFailed(
            "C8",
            f"{name} uses an unknown cipher suite",
            expected="0 (RSA PKCS#1 v1.5 with SHA-512)",
            found=pulse.cipher_suite,
            advice=_NOT_AS_SIGNED,
        )
    try:
        key = certificate.public_key()
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPublicKey):
        raise CheckFailed("C8", f"the certificate of {name} holds no RSA key", advice=_NOT_AS_SIGNED)
    signature = bytes.fromhex(pulse.signature_value)
    if len(signature) != (key.key_size + 7) // 8:
        raise CheckFailed(
            "C8",
            f"the signature of {name} does not fit the certificate that it names",
            expected=f"{key.key_size} bits, the size of the key in {pulse.certificate_id[:8]}",
            found=f"{8 * len(signature)} bits",
            advice="NIST's pulses 1925734 to 1996050 of chain 2 have this fault. No other certificate "
            "may stand in, so such a pulse cannot seed a study.",
        )
    try:
        key.verify(signature, pulse.signed_bytes(), padding.PKCS1v15(), hashes.SHA512())
    except (InvalidSignature, ValueError) as error:
        raise CheckFailed(
            "C8", f"the signature of {name} does not verify under its certificate", advice=_NOT_AS_SIGNED
        ) from error


def check_linked(pulse: Pulse, previous: Pulse) -> None:
    """C9: the beacon was bound to this pulse's random value one pulse earlier."""
    name = f"pulse {pulse.pulse_index}"
    advice = "NIST broke its chain here, so this pulse cannot seed a study."
    if pulse.link("previous") != previous.output_value:
        raise CheckFailed(
            "C9",
            f"{name} does not link to its predecessor's output",
            expected=previous.output_value,
            found=pulse.link("previous"),
            advice=advice,
        )
    if pulse.status_code & NOT_OPENED:
        raise CheckFailed(
            "C9",
            f"{name} flags its own opening of the precommitment as invalid",
            expected="an even status code",
            found=pulse.status_code,
            advice=advice,
        )
    opened = hashlib.sha512(bytes.fromhex(pulse.local_random_value)).hexdigest()
    if opened != previous.precommitment_value:
        raise CheckFailed(
            "C9",
            f"{name} does not open its predecessor's precommitment",
            expected=previous.precommitment_value,
            found=opened,
            advice=advice,
        )


def check_pair(
    pulse: Pulse, previous: Pulse, certificates: Mapping[str, x509.Certificate], pinned: Collection[str]
) -> None:
    check_signed(pulse, certificates, pinned)
    check_place(previous, pulse.chain_index, pulse.pulse_index - 1, "predecessor")
    check_signed(previous, certificates, pinned)
    check_linked(pulse, previous)
