"""`job retention`: the estimator on a user's table, rules, and the coverage study."""

import typer

from job.cli.retention_coverage import coverage
from job.cli.retention_estimate import estimate
from job.cli.retention_rules import apply, fit

app = typer.Typer(
    help="How much Fisher information a binning keeps, with an error bar.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (estimate, fit, apply, coverage):
    app.command()(command)
