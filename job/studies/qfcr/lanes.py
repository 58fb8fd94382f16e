"""Small matrices for many cases at once. The last axis of every tensor is the lane: one case in each.

BLAS is slow on 8×8 matrices once it is held to equal bits on every CPU. With the lanes last, a product is
a few long elementwise passes, and the order of its sums is ours.
"""

import torch
from torch import Tensor

VECTOR_LANES = 16
"""torch sums leftover columns in another order. With a multiple of this, no lane is left over."""


def product(left: Tensor, right: Tensor, add_to: Tensor | None = None) -> Tensor:
    """(..., m, k, lanes) times (..., k, n, lanes) is (..., m, n, lanes). `add_to` is changed in place."""
    total = add_to
    for column, row in zip(left.unsqueeze(-2).unbind(-3), right.unsqueeze(-4).unbind(-3), strict=True):
        total = column * row if total is None else total.addcmul_(column, row)
    assert total is not None
    return total


def transposed(matrix: Tensor) -> Tensor:
    return matrix.transpose(-3, -2)


class Selection:
    """Takes different entries of a contiguous table in each lane."""

    def __init__(self, entries: Tensor):
        """`entries` (..., lanes) count through all the table's axes but the last."""
        lanes = entries.shape[-1]
        self._shape = entries.shape
        self._places = torch.add(torch.arange(lanes), entries, alpha=lanes).flatten()

    def take(self, table: Tensor) -> Tensor:
        return table.view(-1).index_select(0, self._places).view(self._shape)

    def give_back(self, slopes: Tensor, table_slopes: Tensor) -> None:
        """The adjoint of `take`: adds each slope to the entry that it came from."""
        table_slopes.view(-1).scatter_add_(0, self._places, slopes.reshape(-1))
