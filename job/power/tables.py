"""The odds as tables."""

from attest.bundle.findings import Cell, Table
from job.power.odds import GateOdds, Odds, Share


def tables(odds: Odds) -> list[Table]:
    interval = f"{odds.level:.0%} interval"
    decisions = Table(
        title=odds.title,
        columns=["decision", "boards", "share", interval, "first seed"],
        rows=[
            *([row.name, *_cells(row), row.first_seed] for row in odds.decisions),
            ["(any one not seen)", f"0/{odds.boards}", "0.0%", _span(0, odds.unseen_upper), None],
        ],
    )
    gates = [
        Table(
            title=title,
            columns=["gate", "passed", "share", interval, "needs", "least", "mean", "greatest"],
            rows=[[row.name, *_cells(row), _needs(row), row.least, row.mean, row.greatest] for row in rows],
        )
        for title, rows in [("Preconditions", odds.preconditions), ("Gates", odds.gates)]
        if rows
    ]
    return [decisions, *gates]


def _cells(row: Share) -> list[Cell]:
    return [f"{row.count}/{row.of}", f"{row.share:.1%}", _span(row.lower, row.upper)]


def _span(lower: float, upper: float) -> str:
    return f"{lower:.1%} to {upper:.1%}"


def _needs(row: GateOdds) -> str:
    return f"{row.relation} {'(varies)' if row.bound is None else format(row.bound, 'g')}"
