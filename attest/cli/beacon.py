"""`attest pulse` and `attest pin`."""

from pathlib import Path
from typing import Annotated

import typer

from attest.console import note, say
from attest.times import show_time
from bootstrap.errors import BadInput

MAX_FILE_BYTES = 2**20


def pulse(
    current: Annotated[Path, typer.Argument(metavar="PULSE", help="NIST's reply for the pulse.")],
    previous: Annotated[Path, typer.Argument(metavar="PREVIOUS", help="Its reply for the pulse before.")],
    certificate: Annotated[
        list[Path],
        typer.Option(metavar="PEM...", help="The certificates that they name. One or more; may be repeated."),
    ],
    # An option takes one value, so the rest of `--certificate a b` arrives as arguments.
    more: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="PEM")] = None,
) -> None:
    """Check two saved NIST pulses against the built-in pins."""
    from attest.custody import nist

    later, earlier = (nist.parse_pulse(_read(path), str(path)) for path in (current, previous))
    certificates = {
        digest: found
        for path in [*certificate, *(more or [])]
        for digest, found in nist.parse_certificates(_read(path), str(path)).items()
    }
    nist.check_pair(later, earlier, certificates, nist.GENUINE_CERTIFICATES)
    say(f"Pulse {later.pulse_index} of NIST's chain {later.chain_index} is genuine.")
    say("  C8      it and its predecessor verify under pinned certificates")
    say("  C9      it links to its predecessor and opens the precommitment")
    say(f"  time    {show_time(later.time)}")
    say(f"  output  {later.output_value.upper()}")


def pin() -> None:
    """Fetch NIST's current certificate for review, and print its line for protocol.toml."""
    from attest.custody import nist
    from attest.sources import Endpoints
    from attest.sources.beacon import CERTIFICATE_MARGIN, current_certificate

    endpoints = Endpoints.from_environment()
    latest, certificate = current_certificate(endpoints)
    end = certificate.not_valid_after_utc
    note(f"Pulse {latest.pulse_index} of chain {latest.chain_index} verifies under this certificate:")
    note(f"  from     {endpoints.describe()['nist_url']}, at {show_time(latest.time)}")
    note(f"  subject  {certificate.subject.rfc4514_string()}")
    note(f"  issuer   {certificate.issuer.rfc4514_string()}")
    note(f"  valid    {show_time(certificate.not_valid_before_utc)} to {show_time(end)}")
    note(f"  usable   for pulses until {show_time(end - CERTIFICATE_MARGIN)}")
    if latest.certificate_id in nist.GENUINE_CERTIFICATES:
        note("This release of Sealrun knows it as NIST's.")
    else:
        note("This release of Sealrun does not know it. Check that the subject is engine.beacon.nist.gov.")
    note(f"To pin it, put this in the [beacon] table of protocol.toml, with chain = {latest.chain_index}:")
    say(f'certificates = ["{latest.certificate_id}"]')


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over 1 MiB, too large for a pulse or a certificate")
    return data
