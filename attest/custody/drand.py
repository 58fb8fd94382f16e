"""drand's unchained BLS scheme, as quicknet uses it: check C8 for a round."""

import hashlib
from typing import Annotated

from py_arkworks_bls12381 import GT, G1Point, G2Point
from pydantic import Field

from attest.custody.replies import Hex, Hex256, Reply
from attest.records import parse_record
from bootstrap.errors import CheckFailed

SIGNATURE_TAG = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"

_ADVICE = "Fetch the round again, from another relay if need be (SEALRUN_DRAND_URL)."


class Round(Reply):
    """A round as a relay states it. Nothing in it is verified."""

    round: Annotated[int, Field(ge=1, lt=2**53)]
    signature: Hex
    randomness: Hex256 | None = None

    @property
    def output(self) -> bytes:
        return hashlib.sha256(bytes.fromhex(self.signature)).digest()


def parse_round(data: bytes, name: str) -> Round:
    return parse_record(Round, data, name)


def message_point(number: int) -> G1Point:
    return G1Point.hash_to_curve(hashlib.sha256(number.to_bytes(8)).digest(), SIGNATURE_TAG)


def check_round(stated: Round, number: int, public_key: str) -> None:
    if stated.round != number:
        raise CheckFailed(
            "C8", "the round is not the authorized one", expected=number, found=stated.round, advice=_ADVICE
        )
    if not _verifies(bytes.fromhex(stated.signature), number, bytes.fromhex(public_key)):
        raise CheckFailed(
            "C8", f"the signature of round {number} does not verify under the pinned key", advice=_ADVICE
        )
    if stated.randomness not in (None, stated.output.hex()):
        raise CheckFailed(
            "C8",
            f"the randomness of round {number} is not the hash of its signature",
            expected=stated.output.hex(),
            found=stated.randomness,
            advice=_ADVICE,
        )


def _verifies(signature: bytes, number: int, public_key: bytes) -> bool:
    try:
        point, key = G1Point.from_compressed_bytes(signature), G2Point.from_compressed_bytes(public_key)
    except ValueError:
        return False
    # The identity signs everything under the identity key, and a second spelling of a point would be
    # a second output for the round.
    if key == G2Point.identity() or point.to_compressed_bytes() != signature:
        return False
    return GT.pairing_check([point, -message_point(number)], [G2Point(), key])
