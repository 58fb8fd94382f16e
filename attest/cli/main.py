"""The commands of `attest`."""

import typer

from attest.cli import audit, author, beacon, explain, image
from attest.console import reporting_errors

app = typer.Typer(
    help="Preregister a computation, run it once, and check someone else's.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    author.init,
    author.rehearse,
    author.keygen,
    beacon.pin,
    author.freeze,
    author.authorize,
    author.status,
    author.sign,
    audit.verify,
    audit.replay,
    audit.audit,
    explain.report,
    explain.diff,
    beacon.pulse,
    image.fetch,
    image.image,
    image.lock,
):
    app.command()(command)


def main() -> None:
    with reporting_errors():
        app(prog_name="attest")
