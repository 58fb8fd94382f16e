"""The author's commands, from `init` to `sign`, and the rehearsal."""

import os
import sys
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from attest.cli.options import BundlePath, Key, Workers
from attest.console import note, say
from attest.times import show_time
from bootstrap import names
from bootstrap.errors import BadInput, CannotTell

if TYPE_CHECKING:
    from attest.author.clone import Clone

Yes = Annotated[bool, Option("--yes", help="Push without asking.")]


class Runner(StrEnum):
    PROCESS = "process"
    CONTAINER = "container"


def init(folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Make a self-contained repository with a starter study."""
    from attest.author.scaffold import create_repository, starter_files

    create_repository(folder, starter_files())
    say(f"Made {folder}. Edit study.py and protocol.toml there, and rehearse with `make demo`.")


def rehearse(
    out: Annotated[Path, Option(metavar="DIR", help="Gets bundle/ and report.html.")] = Path("results/demo"),
    runner: Annotated[Runner, Option(help="Where the stages run.")] = Runner.PROCESS,
    workers: Workers = None,
) -> None:
    """Go through the whole ceremony against a local forge and beacon."""
    from attest.audit import display
    from attest.audit.report import write_report
    from attest.audit.report.destination import beside
    from attest.audit.verify import Trust, verify
    from attest.rehearsal.rehearse import rehearse

    report = beside(out.resolve() / names.BUNDLE)
    note("Rehearsing against a local forge and beacon. Nothing is pushed to GitHub.")
    bundle = rehearse(Path.cwd(), out.resolve(), runner.value, workers)
    write_report(bundle, verify(bundle, Trust(rehearsal=True)), report)
    display.show_outcomes(bundle.contents.outcomes)
    say()
    say(f"Bundle: {out / bundle.path.name}")
    say(f"Report: {out / report.name}")
    say(display.REHEARSAL)


def keygen(
    key: Key = None,
    passphrase: Annotated[
        bool, Option("--passphrase", help="Ask for a passphrase to protect it with.")
    ] = False,
) -> None:
    """Make a signing key, outside the repository."""
    from attest.author.keys import generate_key
    from attest.bundle.signature import signer_line
    from bootstrap.key import PASSPHRASE_VARIABLE, ask_passphrase, key_path

    secret = None
    if passphrase or os.environ.get(PASSPHRASE_VARIABLE):
        secret = ask_passphrase("Passphrase: ")
        if not secret or secret != ask_passphrase("Again: "):
            raise BadInput("the passphrases are empty or differ", advice="No key was made. Try again.")
    say(signer_line(generate_key(key_path(key), secret)))
    note(f"The private key is {key_path(key)}. Back it up: only it can sign the run.")


def freeze(
    yes: Yes = False,
    abandon: Annotated[
        bool, Option("--abandon", help="Give up an authorization that has no result.")
    ] = False,
    key: Key = None,
    workers: Workers = None,
) -> None:
    """Check everything, then commit and push the source, with all uncommitted changes."""
    from attest.author.freeze import freeze

    say(f"Frozen at {freeze(_clone(yes, key, workers), abandon=abandon)}. Next: make receipt")


def authorize(
    yes: Yes = False,
    delay_hours: Annotated[int, Option(min=6, max=672, help="From the push to the pulse.")] = 6,
    timestamp: Annotated[bool, Option(help="Get an RFC 3161 timestamp of the commit.")] = True,
    key: Key = None,
    workers: Workers = None,
) -> None:
    """Check everything, pick the future pulse, and push the authorization."""
    from attest.author.authorize import authorize

    commit, due = authorize(_clone(yes, key, workers), timedelta(hours=delay_hours), timestamp=timestamp)
    say(f"Authorized at {commit}. Next, from {show_time(due)}: make official-run")


def status() -> None:
    """Say where the study stands, and what comes next."""
    from attest.author.status import status
    from bootstrap.repository import Repository

    for label, text in status(Repository.around(Path.cwd())):
        say(f"{label:<11} {text}")


def sign(bundle: BundlePath, key: Key = None) -> None:
    """Check an unsigned bundle and write its manifest. An official run does this by itself."""
    from attest.bundle.manifest import sign_bundle
    from bootstrap.key import KeyFile, key_path

    sign_bundle(bundle, KeyFile.read(key_path(key)))
    say(f"Signed {bundle}.")


def _clone(yes: bool, key: Path | None, workers: int | None) -> "Clone":
    from attest.author.clone import Clone
    from bootstrap.repository import Repository

    def confirm(question: str) -> None:
        if not yes and not typer.confirm(question, err=True):
            raise CannotTell("nothing was pushed", advice="Run it again when you are ready.")

    if not yes and not sys.stdin.isatty():
        raise BadInput(
            "there is no terminal to ask before pushing", advice="In a script, add --yes (with make: YES=1)."
        )
    return Clone(Repository.around(Path.cwd()), confirm, key, workers=workers)
