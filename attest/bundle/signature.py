"""A DSSE envelope with one Ed25519 signature, stored as a Sigstore bundle that cosign can verify."""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from attest.records import canonical, parse_json
from bootstrap.errors import BadInput, CheckFailed
from bootstrap.key import KeyFile

MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"


def signer_line(key: Ed25519PublicKey) -> str:
    """The one-line OpenSSH form that `protocol.toml` holds."""
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def signer_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def fingerprint(key: Ed25519PublicKey) -> str:
    """As `ssh-keygen -l` prints it. cosign accepts no other key ID."""
    digest = hashlib.sha256(base64.b64decode(signer_line(key).split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def parse_signer(line: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_ssh_public_key(line.strip().encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise BadInput(
            "the protocol's signer is not an ssh-ed25519 public key",
            advice="Empty it: `make freeze` fills it.",
        )
    return key


def unlock(file: KeyFile, signer: str = "") -> Ed25519PrivateKey:
    """The private key, which must be `signer`'s if one is named."""
    try:
        key = serialization.load_pem_private_key(
            file.pem.encode(), file.passphrase.encode() if file.passphrase else None
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        problem = (
            "is not an Ed25519 key in PKCS #8 form"
            if file.passphrase is None
            else "does not open with this passphrase"
        )
        raise BadInput(
            f"the private key {problem}", advice="Use the key that `attest keygen` made, and its passphrase."
        )
    if signer and key.public_key() != parse_signer(signer):
        raise CheckFailed(
            "key",
            "this is not the key of the protocol's signer",
            expected=fingerprint(parse_signer(signer)),
            found=fingerprint(key.public_key()),
            advice="Nothing is spent. Name the right key with KEY=FILE or --key.",
        )
    return key


def pre_authentication_encoding(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


@dataclass(frozen=True)
class Envelope:
    payload: bytes
    key_id: str
    signature: bytes

    @classmethod
    def sign(cls, payload: bytes, key: Ed25519PrivateKey) -> Self:
        return cls(
            payload,
            fingerprint(key.public_key()),
            key.sign(pre_authentication_encoding(PAYLOAD_TYPE, payload)),
        )

    @classmethod
    def parse(cls, data: bytes, name: str) -> Self:
        """The bytes around the payload are unsigned, so they must be exactly those that `to_bytes` writes."""
        match parse_json(data, name):
            case {
                "dsseEnvelope": {
                    "payload": str(payload),
                    "signatures": [{"keyid": str(key_id), "sig": str(signature)}],
                }
            }:
                try:
                    envelope = cls(
                        base64.urlsafe_b64decode(payload), key_id, base64.urlsafe_b64decode(signature)
                    )
                except ValueError as error:
                    raise BadInput(f"{name} holds bad base64: {error}") from error
                if data in (envelope.to_bytes(), envelope.to_bytes(base64.urlsafe_b64encode)):
                    return envelope
        raise BadInput(f"{name} is not a canonical Sigstore bundle with one signature")

    def to_bytes(self, encode: Callable[[bytes], bytes] = base64.b64encode) -> bytes:
        return canonical(
            {
                "mediaType": MEDIA_TYPE,
                "verificationMaterial": {"publicKey": {"hint": self.key_id}},
                "dsseEnvelope": {
                    "payloadType": PAYLOAD_TYPE,
                    "payload": encode(self.payload).decode(),
                    "signatures": [{"keyid": self.key_id, "sig": encode(self.signature).decode()}],
                },
            }
        )

    def verify(self, key: Ed25519PublicKey) -> None:
        if self.key_id != fingerprint(key):
            raise CheckFailed(
                "signature",
                "the manifest was not signed by the frozen signer",
                expected=fingerprint(key),
                found=self.key_id,
            )
        try:
            key.verify(self.signature, pre_authentication_encoding(PAYLOAD_TYPE, self.payload))
        except InvalidSignature as error:
            raise CheckFailed("signature", "the manifest was changed after it was signed") from error
