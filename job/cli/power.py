"""`job power`: how often each decision of a study comes out."""

import json
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from attest.console import note, say, say_table
from bootstrap.errors import BadInput

MAX_BOARDS = 100_000_000
PLOT_FILE = "power.svg"

SchedulerAddress = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Compute on a Dask cluster, such as tcp://host:8786."),
]


def power(
    boards: Annotated[int, Option(min=1, max=MAX_BOARDS, metavar="N", help="How many seeds to try.")],
    study: Annotated[
        str | None, Option(metavar="NAME", help="A study of protocol.toml. [default: the first]")
    ] = None,
    seed: Annotated[str, Option(metavar="TEXT", help="The seeds are TEXT/1 to TEXT/N.")] = "power",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the boards are saved. [default: in .sealrun/power]")
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Processes, if no cluster is used. [default: one for each core]"),
    ] = None,
    scheduler: SchedulerAddress = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help=f"An .svg, .png or .pdf file. [default: DIR/{PLOT_FILE}]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON for programs to read.")] = False,
) -> None:
    """Run a study on throwaway seeds, and show how often each decision and gate comes out.

    Run it again to resume after an interruption, or with a larger N to add boards.
    """
    if not seed or not seed.isprintable():
        raise BadInput(f"the seed {seed!r} is empty or not printable", advice="Give --seed a line of text.")

    from job.cluster.client import map_on_cluster
    from job.pool import available_workers
    from job.power.subject import Subject
    from job.power.survey import Mapper, default_folder, locally, survey
    from job.power.tables import tables

    # What a study prints must not end up among the results.
    with redirect_stdout(sys.stderr):
        subject = Subject.named(study, Path.cwd())
        # After the fingerprint, which lists every library that is loaded.
        from attest.plots import plot_format
        from job.power.plot import save_plot

        folder = out or default_folder(subject, seed)
        folder.mkdir(parents=True, exist_ok=True)
        plot = plot or folder / PLOT_FILE
        plot_format(plot)
        mapper: Mapper = locally(workers or available_workers())
        if scheduler is not None:
            mapper = partial(map_on_cluster, scheduler)
        odds = survey(subject, seed, boards, folder, mapper)

    if as_json:
        print(json.dumps(odds.model_dump(mode="json"), indent=1))
    else:
        for table in tables(odds):
            say_table(table)
            say()
    save_plot(odds, plot)
    note(f"The boards are in {folder}, and the plot is {plot}")
