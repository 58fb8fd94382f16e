"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bootstrap.errors import BadInput

if TYPE_CHECKING:
    from attest.audit.verify import Trust

BundlePath = Annotated[Path, Argument(metavar="BUNDLE", help="A bundle's folder.")]
Key = Annotated[
    Path | None, Option(help="The private key. [default: $SEALRUN_KEY, or sealrun/key.pem in ~/.config]")
]
Workers = Annotated[int | None, Option(min=1, help="Processes for the studies. [default: one for each core]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Online = Annotated[bool, Option("--online", help="Ask GitHub, and the beacon if its certificate is unknown.")]
Witnessed = Annotated[
    str | None, Option(metavar="COMMIT", help="You saw this commit on the branch before the pulse.")
]
Rehearsal = Annotated[bool, Option("--rehearsal", help="Accept a rehearsal, as a rehearsal.")]
Signers = Annotated[
    list[str] | None, Option("--trust-signer", metavar="HEX", help="Trust this beacon certificate or key.")
]
Roots = Annotated[
    list[Path] | None, Option("--timestamp-root", metavar="PEM", help="Trust this timestamp authority.")
]


def read_trust(
    online: bool, witnessed: str | None, rehearsal: bool, signers: list[str] | None, roots: list[Path] | None
) -> "Trust":
    from cryptography import x509

    from attest.audit.verify import Trust

    certificates = []
    for root in roots or []:
        try:
            certificates += x509.load_pem_x509_certificates(root.read_bytes())
        except ValueError as error:
            raise BadInput(
                f"{root} holds no PEM certificate", advice="Name the authority's root certificate."
            ) from error
    return Trust(online, witnessed, rehearsal, signers or [], certificates)
