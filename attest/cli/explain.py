"""The commands that explain a bundle: report and diff."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from attest.cli.options import BundlePath, Online, Roots, Signers, Witnessed, read_trust
from attest.console import note, say
from bootstrap.errors import CheckFailed


def report(
    bundle: BundlePath,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page. [default: report.html beside the bundle]")
    ] = None,
    online: Online = False,
    witnessed: Witnessed = None,
    rehearsal: Annotated[bool, Option("--rehearsal", hidden=True)] = True,  # Not needed, but no mistake.
    signers: Signers = None,
    roots: Roots = None,
) -> None:
    """Check a bundle, and write its results and its custody as one HTML page."""
    from attest.audit.display import VERDICTS
    from attest.audit.report import beside, check_destination, write_report
    from attest.audit.verify import verify
    from attest.bundle.opened import open_bundle

    opened = open_bundle(bundle)
    path = out or beside(bundle)
    check_destination(path, bundle)
    verification = verify(opened, read_trust(online, witnessed, rehearsal, signers, roots))
    write_report(opened, verification, path)
    note("\n  ".join([VERDICTS[verification.verdict], *verification.reasons]))
    say(str(path))


def diff(
    left: Annotated[
        str, Argument(metavar="A", help="A bundle, a study's folder, a receipt, or an image or its archive.")
    ],
    right: Annotated[str, Argument(metavar="B", help="Another of the same kind.")],
    everything: Annotated[bool, Option("--all", help="Show every difference.")] = False,
) -> None:
    """Explain how two bundles, results, receipts or images differ. Neither needs to verify."""
    from attest.audit.diff.inputs import compare
    from attest.audit.diff.topics import as_line, show_topics

    topics = compare(left, right, everything)
    say(f"A: {as_line(left)}")
    say(f"B: {as_line(right)}")
    raise Exit(CheckFailed.exit_code if show_topics(topics, everything) else 0)
