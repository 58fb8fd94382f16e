"""RFC 3161 timestamps: an authority's signed word that a message existed at some time."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509
from rfc3161_client import (
    PKIStatus,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from bootstrap.errors import CannotTell, CheckFailed

CHECK = "timestamp"

_HASHES = {
    "2.16.840.1.101.3.4.2.1": hashlib.sha256,
    "2.16.840.1.101.3.4.2.2": hashlib.sha384,
    "2.16.840.1.101.3.4.2.3": hashlib.sha512,
}
_ADVICE = "Use the authority's reply for this message, exactly as it came."


def claimed_time(reply: bytes, message: bytes) -> datetime:
    """The time that a reply states for `message`. Anyone could have written it: no signature is checked."""
    return _read(reply, message)[1]


def verify_timestamp(reply: bytes, message: bytes, roots: Sequence[x509.Certificate]) -> datetime:
    """The time at which an authority under one of `roots` saw `message`. Revocation is not checked."""
    response, time = _read(reply, message)
    if not roots:
        raise CannotTell(
            "no root certificate is trusted for timestamps", advice="Name the authority's root certificate."
        )
    try:
        VerifierBuilder(roots=list(roots)).build().verify_message(response, message)
    except (VerificationError, ValueError, x509.InvalidVersion, x509.DuplicateExtension) as error:
        raise CheckFailed(
            CHECK,
            "the timestamp is not signed by an authority under the trusted roots",
            found=error,
            advice="If you trust the authority that made it, add that authority's root certificate.",
        ) from error
    return time


def _read(reply: bytes, message: bytes) -> tuple[TimeStampResponse, datetime]:
    try:
        response = decode_timestamp_response(reply)
        status = response.status
        info = response.tst_info if status == PKIStatus.GRANTED else None
        if info is not None:
            algorithm, imprint = info.message_imprint.hash_algorithm, info.message_imprint.message
            time = info.gen_time.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise CheckFailed(CHECK, "the reply is not an RFC 3161 timestamp", advice=_ADVICE) from error
    if info is None:
        raise CheckFailed(
            CHECK, "the authority granted no timestamp", expected="status 0", found=status, advice=_ADVICE
        )
    if algorithm.dotted_string not in _HASHES:
        raise CheckFailed(
            CHECK,
            "the timestamp uses a weak or unknown hash",
            expected="SHA-256, SHA-384 or SHA-512",
            found=algorithm.dotted_string,
            advice=_ADVICE,
        )
    digest = _HASHES[algorithm.dotted_string](message).digest()
    if imprint != digest:
        raise CheckFailed(
            CHECK,
            "the timestamp is for another message",
            expected=digest.hex(),
            found=imprint.hex(),
            advice=_ADVICE,
        )
    return response, time
