"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

BundlePath = Annotated[Path, Argument(metavar="BUNDLE", help="A bundle's folder.")]
Key = Annotated[
    Path | None, Option(help="The private key. [default: $SEALRUN_KEY, or sealrun/key.pem in ~/.config]")
]
Workers = Annotated[int | None, Option(min=1, help="Processes for the studies. [default: one for each core]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
