"""Where a true machine's answers lie among the products of a soft machine's tables.

Shapes here leave out the leading axis of cases. `signatures` computes these levels, for k up to 2:

    level k    (state, word, column)    P[w1] … P[wk] [Q | I], for the words of length k

P holds the transition probabilities and Q the observers'. So the first 8 columns are the word's signature,
by observer and answer, and the last 8 say where the word leads. A place counts through the levels of the
first case, then those of the second, and so on.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from job.studies.qfcr.machine import ACTIONS, ANSWERS, OBSERVERS, STATES

TAIL = 2
SIGNATURE = OBSERVERS * ANSWERS
COLUMNS = SIGNATURE + STATES


class Meetings(NamedTuple):
    """A word of three or four actions is a head and then a tail of two, which meet in some true state."""

    heads: Tensor
    """(meeting state, head, state): where the head leads from the start that truly ends in the meeting."""
    tails: Tensor
    """(meeting state, state, tail × observer): the chance of the answer that is true from the meeting."""


class Targets(NamedTuple):
    level_rows: list[int]
    short: Tensor
    """(state, word × observer): the true answer's place, for the words that have a level."""
    meetings: Meetings | None


def find_targets(transitions: Tensor, observations: Tensor, longest: int) -> Targets:
    """The tables are (state, action) and (state, observer). `longest` is a word length: 1, 2 or 4."""
    cases = len(transitions)
    level_rows = [STATES * ACTIONS**length for length in range(min(longest, TAIL) + 1)]
    row_places = COLUMNS * torch.arange(cases * sum(level_rows)).view(cases, -1)

    # Each level's row places and true end states are (state, word); its true columns add (observer,).
    rows = [level.view(cases, STATES, -1) for level in row_places.split_with_sizes(level_rows, 1)]
    ends = [torch.arange(STATES).expand(cases, -1)[..., None]]
    while len(ends) < len(rows):
        ends.append(_look_up(transitions, ends[-1]).flatten(2))
    columns = [_look_up(observations + ANSWERS * torch.arange(OBSERVERS), end) for end in ends]

    short = (torch.cat(rows, 2)[..., None] + torch.cat(columns, 2)).flatten(2)
    if longest <= TAIL:
        return Targets(level_rows, short, None)
    # Actions are permutations, so just one start leads to each meeting state.
    rows_by_end = [torch.zeros_like(row).scatter_(1, end, row) for row, end in zip(rows, ends, strict=True)]
    heads = torch.cat(rows_by_end[1:], 2)[..., None] + torch.arange(SIGNATURE, COLUMNS)
    tails = rows[TAIL].repeat_interleave(OBSERVERS, 2)[:, None] + columns[TAIL].flatten(2)[:, :, None]
    return Targets(level_rows, short, Meetings(heads, tails))


def _look_up(table: Tensor, states: Tensor) -> Tensor:
    """(state, n) at (state, word) gives (state, word, n)."""
    return table[torch.arange(len(table))[:, None, None], states]
