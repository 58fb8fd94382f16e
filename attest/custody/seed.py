"""The seeds, which can be derived only from a verified registration and a verified pulse."""

from attest.custody.commits import Registration
from attest.custody.pulse import VerifiedPulse
from attest.records import sha256


def derive_seeds(registration: Registration, pulse: VerifiedPulse) -> dict[str, str]:
    """By study. NIST does not sign the case of its hex, so the output is spelled anew from its bytes."""
    seeds = {}
    for name, study in registration.protocol.studies.items():
        material = "\0".join([study.domain, registration.commit, pulse.output.hex().upper()])
        seeds[name] = f"{study.domain}:{sha256(material.encode())}"
    return seeds
