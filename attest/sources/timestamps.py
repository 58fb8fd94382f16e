"""An RFC 3161 timestamp authority. It sees only the message's hash."""

from rfc3161_client import TimestampRequestBuilder, decode_timestamp_response

from attest.custody.timestamp import claimed_time
from attest.sources.endpoints import Endpoints
from attest.sources.http import fetch
from bootstrap.errors import CannotTell, CheckFailed

_ADVICE = "Try again, or name another authority in SEALRUN_TSA_URL."


def request_timestamp(endpoints: Endpoints, message: bytes) -> bytes:
    """The authority's reply, which answers this very request. Whether to trust it is the auditor's choice."""
    request = TimestampRequestBuilder().data(message).build()
    headers = {"Content-Type": "application/timestamp-query"}
    reply = fetch(endpoints, endpoints.tsa_url, headers=headers, body=request.as_bytes()).content()
    try:
        claimed_time(reply, message)
    except CheckFailed as error:
        raise CannotTell(
            "the authority gave no usable timestamp", found=error.problem, advice=_ADVICE
        ) from error
    if decode_timestamp_response(reply).tst_info.nonce != request.nonce:
        raise CannotTell("the timestamp answers another request", advice=_ADVICE)
    return reply
