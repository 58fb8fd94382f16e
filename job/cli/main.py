"""The commands of `job`."""

import typer

from job.cli import retention
from job.cli.power import power
from job.cli.qfcr import qfcr

app = typer.Typer(
    help="Run a study without ceremony. Its results are for development, never official.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(qfcr)
app.command()(power)
app.add_typer(retention.app, name="retention")
