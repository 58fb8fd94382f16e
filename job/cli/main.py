"""The commands of `job`."""

import typer

app = typer.Typer(
    help="Run a study without ceremony. Its results are for development, never official.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
