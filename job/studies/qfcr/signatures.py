"""The probability of the true answer after every word of up to four actions, and its reverse pass.

A probe is a word followed by an observer. Shapes, with the lanes last and left out:

    moves        (state, action, next state)   the transition probabilities P
    answers      (state, observer, answer)     the observer probabilities Q
    signature k  (state, probe × answer)       P[w1] … P[wk] Q, for words of length k
    walk k       (state, word × end state)     P[w1] … P[wk]

Only one answer in four matters, so no signature longer than two is formed. A longer word is a head of one
or two actions and a tail of two. The true machine fixes the state in which they meet, and that state fixes
the true answer. For each meeting state, then, one product of all heads with all tails gives just the
probabilities that matter. That takes 24,576 multiplications a case, where whole signatures take 61,440.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from job.studies.qfcr.lanes import Selection, product, transposed
from job.studies.qfcr.machine import ACTIONS, ANSWERS, STATES

TAIL = 2


class Targets:
    """Where each lane's true machine puts its answers within the signatures and walks."""

    def __init__(self, transitions: Tensor, observations: Tensor):
        """`transitions` is (state, action, lanes) and `observations` is (state, observer, lanes)."""
        answers, ends = [observations], [transitions]
        for _ in range(TAIL):
            answers.append(_after_each_action(transitions, answers[-1]))
        ends.append(_after_each_action(transitions, transitions))
        self.short = [Selection(_row_starts(table, ANSWERS) + table) for table in answers]
        # (meeting state, state, probe): the answer that is true from the meeting state.
        self.tails = Selection(_row_starts(answers[TAIL], ANSWERS) + answers[TAIL][:, None])
        # (meeting state, word, end state): the row that starts where the word truly leads from.
        self.heads = [Selection(_rows_by_end(table)) for table in ends]


class Signatures:
    """One forward pass. `hits[k]` holds the true answers' probabilities for words of length k."""

    def __init__(self, moves: Tensor, answers: Tensor, targets: Targets, longest: int):
        self._targets = targets
        self._stacked = moves.flatten(0, 1)
        self._signatures = [answers.flatten(1, 2)]
        for _ in range(min(longest, TAIL)):
            self._signatures.append(self._lengthen(self._signatures[-1]))
        self.hits = [true.take(table) for true, table in zip(targets.short, self._signatures, strict=False)]
        self._walks: list[Tensor] = []
        if longest > TAIL:
            self._walks = [moves.flatten(1, 2), self._lengthen(moves.flatten(1, 2))]
            self._heads = [rows.take(walk) for rows, walk in zip(targets.heads, self._walks, strict=True)]
            self._tails = targets.tails.take(self._signatures[TAIL])
            self.hits += [product(heads, self._tails) for heads in self._heads]

    def pull_back(self, slopes: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """From the gradient with respect to `hits` to those with respect to the moves and the answers."""
        d_moves = torch.zeros_like(self._stacked)
        d_signatures = [torch.zeros_like(table) for table in self._signatures]
        for true, slope, d_table in zip(self._targets.short, slopes, d_signatures, strict=False):
            true.give_back(slope, d_table)
        if self._walks:
            self._pull_back_meetings(slopes[TAIL + 1 :], d_moves, d_signatures[TAIL])
        for length in reversed(range(len(d_signatures) - 1)):
            self._shorten(d_signatures[length + 1], self._signatures[length], d_signatures[length], d_moves)
        return d_moves.unflatten(0, (STATES, ACTIONS)), d_signatures[0].unflatten(1, (-1, ANSWERS))

    def _pull_back_meetings(self, slopes: Sequence[Tensor], d_moves: Tensor, d_signature: Tensor) -> None:
        d_walks = [d_moves.view_as(self._walks[0]), torch.zeros_like(self._walks[1])]
        d_tails = None
        for rows, heads, slope, d_walk in zip(self._targets.heads, self._heads, slopes, d_walks, strict=True):
            rows.give_back(product(slope, transposed(self._tails)), d_walk)
            d_tails = product(transposed(heads), slope, add_to=d_tails)
        assert d_tails is not None
        self._targets.tails.give_back(d_tails, d_signature)
        self._shorten(d_walks[1], self._walks[0], d_walks[0], d_moves)

    def _lengthen(self, table: Tensor) -> Tensor:
        """Put each action in front: (state, n) becomes (state, action × n)."""
        return product(self._stacked, table).view(STATES, -1, table.shape[-1])

    def _shorten(self, d_longer: Tensor, table: Tensor, d_table: Tensor, d_moves: Tensor) -> None:
        """The adjoint of `_lengthen(table)`. It adds to `d_table` and `d_moves`."""
        d_product = d_longer.view(STATES * ACTIONS, -1, table.shape[-1])
        product(d_product, transposed(table), add_to=d_moves)
        product(transposed(self._stacked), d_product, add_to=d_table)


def _after_each_action(transitions: Tensor, table: Tensor) -> Tensor:
    """`_lengthen` for the true machine: (state, n) becomes (state, action × n)."""
    next_states = transitions.flatten(0, 1)[:, None].expand(-1, table.shape[1], -1)
    return table.gather(0, next_states).view(STATES, -1, table.shape[-1])


def _row_starts(table: Tensor, width: int) -> Tensor:
    """Where each row begins in a tensor that has a row of `width` for each entry of `table`."""
    return width * torch.arange(STATES * table.shape[1]).view(STATES, -1, 1)


def _rows_by_end(ends: Tensor) -> Tensor:
    starts = torch.zeros_like(ends).scatter_(0, ends, _row_starts(ends, STATES).expand_as(ends))
    return starts[:, :, None] + torch.arange(STATES)[:, None]
