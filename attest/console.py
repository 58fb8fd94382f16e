"""The terminal: results on standard output, progress and errors on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bootstrap.errors import BadInput, SealrunError

if TYPE_CHECKING:
    from attest.bundle.findings import Cell, Table

EXTRAS = {
    "torch": "studies",
    "pyarrow": "retention",
    "dask": "cluster",
    "distributed": "cluster",
}

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text from a stranger's file must not steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def note(text: str = "") -> None:
    print(plain(text), file=sys.stderr, flush=True)


def format_cell(cell: "Cell") -> str:
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def say_table(table: "Table") -> None:
    lines = [list(table.columns), *([format_cell(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say(table.title)
    for line in lines:
        padded = [
            text.rjust(width) if position else text.ljust(width)
            for position, (text, width) in enumerate(zip(line, widths, strict=True))
        ]
        say("  " + "  ".join(padded).rstrip())


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished work. It starts no thread, so workers can be forked inside."""
    live = sys.stderr.isatty()
    interval = 0.1 if live else 5.0
    done, shown = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, shown
        done += amount
        if label and time.monotonic() - shown >= interval:
            shown = time.monotonic()
            print(
                f"  {label}: {done / max(total, 1):.0%}",
                end="\r" if live else "\n",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield advance
    finally:
        if label and live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def missing_extra(module: str) -> BadInput:
    from bootstrap.image.wheels import CPU_INDEX  # Here, so that every command need not load it.

    extra = EXTRAS[module]
    index = f" --extra-index-url {CPU_INDEX}" if extra == "studies" else ""
    return BadInput(
        f"this needs {module}, which comes with Sealrun's `{extra}` extra",
        advice=f"In a clone of Sealrun, run: pip install '.[{extra}]'{index}",
    )


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn each expected failure into its message and its exit code."""
    try:
        yield
    except SealrunError as error:
        _stop(error)
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) not in EXTRAS:
            raise
        _stop(missing_extra(module))
    except OSError as error:
        _stop(
            BadInput(str(error), advice="Check the path, its permissions and the free space, and try again.")
        )


def _stop(error: SealrunError) -> None:
    note(f"error: {error}")
    sys.exit(error.exit_code)
