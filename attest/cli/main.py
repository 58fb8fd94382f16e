"""The commands of `attest`."""

import typer

from attest.cli import beacon
from attest.console import reporting_errors

app = typer.Typer(
    help="Preregister a computation, run it once, and check someone else's.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(beacon.pulse)
app.command()(beacon.pin)


def main() -> None:
    with reporting_errors():
        app(prog_name="attest")
