"""What the page shows of each study. The results may be a stranger's, so a page has room for only so much."""

import base64
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attest.bundle.findings import Cell, Gate, Plot, Table
from attest.bundle.results import Outcome, Result
from attest.console import format_cell
from attest.plots import plot_svg
from bootstrap.errors import BadInput

MAX_LISTED = 200
MAX_ROWS = 1_000
MAX_COLUMNS = 50
MAX_CELL_TEXT = 300
MAX_DECIMALS = 6
# For a whole page. Each study gets an equal share, so that none can crowd out another.
MAX_CELLS = 100_000
MAX_PLOT_EFFORT = 80

RELATIONS = {"<": "<", "<=": "≤", "==": "=", ">=": "≥", ">": ">"}
_STARTS_WITH_NUMBER = re.compile(r"[-+−±<>≤≥ ]{0,3}\.?\d")


@dataclass(frozen=True)
class ShownGate:
    name: str
    figure: str
    requirement: str
    passed: bool


@dataclass(frozen=True)
class ShownTable:
    whole: Table
    columns: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class ShownPlot:
    whole: Plot
    image: bytes = b""
    """An SVG document in base64. As an image it can run nothing, and cannot style the page."""
    problem: str = ""


@dataclass(frozen=True)
class ShownStudy:
    name: str
    result: Result
    preconditions: Sequence[ShownGate]
    gates: Sequence[ShownGate]
    tables: Sequence[ShownTable]
    plots: Sequence[ShownPlot]
    settings: Mapping[str, str]


def show_studies(outcomes: Mapping[str, Outcome]) -> list[ShownStudy]:
    return [_study(name, outcome.result, 1 / len(outcomes)) for name, outcome in outcomes.items()]


def _study(name: str, result: Result, share: float) -> ShownStudy:
    listed = min(MAX_LISTED, int(share * MAX_CELLS / 10))
    return ShownStudy(
        name,
        result,
        _gates(result.preconditions, listed),
        _gates(result.findings.gates, listed),
        _tables(result.findings.tables[:listed], int(share * MAX_CELLS)),
        _plots(result.findings.plots[:listed], share * MAX_PLOT_EFFORT),
        {key: json.dumps(value, ensure_ascii=False) for key, value in list(result.plan.items())[:listed]},
    )


def _gates(gates: Sequence[Gate], most: int) -> list[ShownGate]:
    if len(gates) > most:
        gates = sorted(gates, key=lambda gate: gate.passed)[:most]
    return [show_gate(gate) for gate in gates]


def show_gate(gate: Gate) -> ShownGate:
    """Four digits, or as many more as it takes for the figure to stand on its own side of the bound."""
    for digits in range(4, 18):
        figure, bound = _rounded(gate.figure, digits), _rounded(gate.bound, max(digits, 6))
        if _side(float(figure), float(bound)) == _side(gate.figure, gate.bound):
            break
    return ShownGate(gate.name, figure, f"{RELATIONS[gate.relation]} {bound}", gate.passed)


def _rounded(number: float, digits: int) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else f"{number:.{digits}g}"


def _side(figure: float, bound: float) -> int:
    return (figure > bound) - (figure < bound)


def _tables(tables: Sequence[Table], cells: int) -> list[ShownTable]:
    shown = []
    for table in tables:
        columns = table.columns[:MAX_COLUMNS]
        width = max(len(columns), 1)
        if cells < 2 * width:
            break
        rows = [row[:width] for row in table.rows[: min(MAX_ROWS, cells // width - 1)]]
        cells -= width * (len(rows) + 1)
        numeric = [all(_is_numeric(row[at]) for row in rows) for at in range(len(columns))]
        texts = zip(*map(show_column, zip(*rows, strict=True)), strict=True)
        shown.append(ShownTable(table, columns, numeric, list(texts)))
    return shown


def show_column(cells: Sequence[Cell]) -> list[str]:
    """Decimal points line up, unless the numbers are too far apart in size for that."""
    texts = [format_cell(cell) for cell in cells]
    numbers = {at: cell for at, cell in enumerate(cells) if isinstance(cell, float)}
    decimals = max((len(texts[at].partition(".")[2]) for at in numbers), default=0)
    if decimals <= MAX_DECIMALS and not any("e" in texts[at] for at in numbers):
        for at, number in numbers.items():
            texts[at] = f"{number:.{decimals}f}"
    return [text if len(text) <= MAX_CELL_TEXT else f"{text[:MAX_CELL_TEXT]}… (cut short)" for text in texts]


def _is_numeric(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(_STARTS_WITH_NUMBER.match(cell))


def _plots(plots: Sequence[Plot], effort_left: float) -> list[ShownPlot]:
    shown = []
    for plot in plots:
        if (effort := _effort(plot)) > effort_left:
            shown.append(ShownPlot(plot, problem="the page has no room left for it"))
        else:
            effort_left -= effort
            shown.append(_draw(plot))
    return shown


def _effort(plot: Plot) -> float:
    """The time and space that drawing takes, in plain plots."""
    marks = sum(len(series.y) + 10 * len(series.lower) for series in plot.series)
    return 1 + len(plot.series) / 20 + marks / (100 if plot.kind == "bars" else 2_000)


def _draw(plot: Plot) -> ShownPlot:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ShownPlot(plot, base64.b64encode(plot_svg(plot).encode()))
    except BadInput as error:
        return ShownPlot(plot, problem=f"a plot may have {error.expected}")
    except Exception:  # matplotlib raises many kinds on extreme numbers
        return ShownPlot(plot, problem="its numbers do not fit on any axis")
