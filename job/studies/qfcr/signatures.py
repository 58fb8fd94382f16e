"""The probability of the true answer after every word of up to four actions, and its reverse pass.

Shapes here leave out the leading axis of cases. `targets` describes the levels.

    moves      (state × action, next state)   the transition probabilities P
    answers    (state, observer × answer)     the observer probabilities Q
    hits       (state, word × observer)       the true answers' probabilities, shortest words first

Only one answer in four matters, so no level past the second is formed. For each state in which a head and a
tail can meet, one product of all heads with all tails gives just the hits of the longer words. That takes
26,112 multiplications a case, where whole signatures take 61,440.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from job.studies.qfcr.machine import ACTIONS, STATES
from job.studies.qfcr.targets import COLUMNS, SIGNATURE, Targets


class Signatures:
    """One forward pass. It leaves `hits`, which the caller may overwrite."""

    def __init__(self, moves: Tensor, answers: Tensor, targets: Targets):
        self._moves, self._targets = moves, targets
        self._table = _blank(len(moves), sum(targets.level_rows), COLUMNS)
        levels = self._levels(self._table)
        levels[0][..., :SIGNATURE] = answers
        levels[0][..., SIGNATURE:] = torch.eye(STATES)
        for shorter, longer in pairwise(levels):
            _product(moves, shorter, out=_by_action(longer))

        self.hits = short = _take(self._table, targets.short)
        if targets.meetings:
            self._heads, self._tails = (_take(self._table, places) for places in targets.meetings)
            long_words = self._heads.shape[-2] * self._tails.shape[-1]
            self.hits = _blank(len(moves), STATES, short.shape[-1] + long_words)
            self._short(self.hits).copy_(short)
            _product(self._heads, self._tails, out=self._long(self.hits))

    def pull_back(self, d_hits: Tensor) -> tuple[Tensor, Tensor]:
        """From the gradient in the hits to those in the moves and the answers."""
        d_table = torch.zeros_like(self._table)
        _give_back(d_table, self._targets.short, self._short(d_hits))
        if meetings := self._targets.meetings:
            _give_back(d_table, meetings.heads, _product(self._long(d_hits), self._tails.mT))
            _give_back(d_table, meetings.tails, _product(self._heads.mT, self._long(d_hits)))

        levels, d_levels = self._levels(self._table), self._levels(d_table)
        d_moves = torch.zeros_like(self._moves)
        for length in reversed(range(len(levels) - 1)):
            d_longer = _by_action(d_levels[length + 1])
            d_moves += _product(d_longer, levels[length].mT)
            d_levels[length] += _product(self._moves.mT, d_longer)
        return d_moves, d_levels[0][..., :SIGNATURE]

    def _levels(self, table: Tensor) -> list[Tensor]:
        """Each as (state, word × column)."""
        levels = table.split_with_sizes(self._targets.level_rows, 1)
        return [level.view(len(table), STATES, -1) for level in levels]

    def _short(self, hits: Tensor) -> Tensor:
        return hits[..., : self._targets.short.shape[-1]]

    def _long(self, hits: Tensor) -> Tensor:
        """As (meeting state, head, tail × observer)."""
        return hits[..., self._targets.short.shape[-1] :].view(*self._heads.shape[:-1], -1)


def _by_action(level: Tensor) -> Tensor:
    """As (state × first action, rest of the word × column)."""
    return level.view(len(level), STATES * ACTIONS, -1)


def _take(table: Tensor, places: Tensor) -> Tensor:
    return table.view(-1).index_select(0, places.view(-1)).view(places.shape)


def _give_back(d_table: Tensor, places: Tensor, slopes: Tensor) -> None:
    """The adjoint of `_take`."""
    d_table.view(-1).scatter_add_(0, places.view(-1), slopes.reshape(-1))


def _blank(*shape: int) -> Tensor:
    """Deterministic mode makes `torch.empty` fill its memory first."""
    return torch.from_numpy(np.empty(shape))


def _product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """`torch.matmul`, but by numpy's OpenBLAS, on the same memory.

    For equal bits on every CPU, torch's MKL must keep to SSE2. OpenBLAS can keep to one AVX2 kernel, which
    is three times as fast. Each case is a call of its own, so its bits do not depend on its neighbours.
    """
    return torch.from_numpy(np.matmul(left.numpy(), right.numpy(), out=None if out is None else out.numpy()))
