"""`job retention`: the estimator on a user's table, rules, and the coverage study."""

import typer

from job.cli.retention_coverage import coverage

app = typer.Typer(
    help="How much Fisher information a binning keeps, with an error bar.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command()(coverage)
