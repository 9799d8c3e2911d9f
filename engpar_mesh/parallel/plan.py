"""The exchange plan as users see it, with its arguments checked."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arguments import as_integers, as_ranks
from engpar_mesh.parallel.arrays import Array, frozen
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.ragged import Column, Ragged, as_column, common_column, spread

if TYPE_CHECKING:
    from mpi4py import MPI


class ExchangePlan:
    """From `exchange_plan`. Its methods are collective, and take an array or a `Ragged`."""

    def __init__(self, comm: Comm, ranks: Array) -> None:
        self._count, self._sent = len(ranks), np.flatnonzero(ranks >= 0)
        self._exchange = Exchange(comm, ranks[self._sent], self._sent)
        self._number = comm.plans_built
        #: The rank that each arriving row comes from.
        self.sources = frozen(self._exchange.sources)

    def __repr__(self) -> str:
        return f"<ExchangePlan: {len(self._sent)} rows leave, and {len(self.sources)} arrive>"

    @overload
    def forward(self, rows: Ragged) -> Ragged: ...  # type: ignore[overload-overlap]
    @overload
    def forward(self, rows: ArrayLike) -> Array: ...
    def forward(self, rows: object) -> Column:
        """Send each row to its rank. They arrive by source, and in the source's order."""
        return self._exchange.forward(self._checked("forward", rows, self._count, "rank listed"))

    @overload
    def reverse(self, rows: Ragged) -> Ragged: ...  # type: ignore[overload-overlap]
    @overload
    def reverse(self, rows: ArrayLike) -> Array: ...
    def reverse(self, rows: object) -> Column:
        """Answer each arrival with a row. A row that was not sent gets zeros, or an empty row."""
        checked = self._checked("reverse", rows, len(self.sources), "arrival")
        return spread(self._exchange.reverse(checked), self._sent, self._count)

    def _checked(self, call: str, rows: object, count: int, per: str) -> Column:
        comm = self._exchange.comm
        with comm.together(f"the plan's {call}") as agreed:
            agreed["which plan this is"] = self._number
            column = as_column(rows, "rows", count, per)
        return common_column(comm, column, "rows")


def exchange_plan(ranks: ArrayLike, comm: MPI.Comm | None = None) -> ExchangePlan:
    """A plan that sends row `i` to `ranks[i]`, or nowhere for -1, and brings answers back.

    Collective. No rank needs to know who sends to it.
    """
    group = Comm.of(comm)
    with group.together("exchange_plan"):
        given = as_integers(ranks, "ranks")
        as_ranks(np.where(given == -1, 0, given), "ranks", np.arange(len(given)), "row", group.size)
    return ExchangePlan(group, given.astype(np.int32))
