"""Makes a signing key."""

import os
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bootstrap.errors import BadInput
from bootstrap.key import check_outside


def generate_key(path: Path, passphrase: str | None = None) -> Ed25519PublicKey:
    """Write a new private key that only its owner can read, never inside a repository or over a file."""
    for folder in path.resolve().parents:
        if (folder / ".git").exists():
            check_outside(path, folder)
    key = Ed25519PrivateKey.generate()
    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode())
        if passphrase
        else serialization.NoEncryption()
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError as error:
        raise BadInput(
            f"{path} exists already", advice="Use that key, or name another file with --key."
        ) from error
    with os.fdopen(descriptor, "wb") as file:
        file.write(
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        )
    return key.public_key()
