"""Rows by global id, for entities that have one owner each: gather, scatter and look-up."""

from functools import cached_property

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, stable_order, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.ragged import ColumnT, rows_at


class Fetch:
    """A plan that answers each arrival of `request` with one of the local `rows`."""

    def __init__(self, request: Exchange, rows: Array) -> None:
        self._request, self._rows = request, rows

    def __call__(self, values: ColumnT) -> ColumnT:
        return self._request.reverse(rows_at(values, self._rows))

    def ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """The same for CSR rows."""
        with self._request.comm.together():
            chosen = take_rows(offsets, values, self._rows)
        return self._request.reverse_ragged(*chosen)


class Registry:
    """The entities that a rank holds. It owns the rows `owned`.

    Its methods are collective, and take values with a row for each entity up to the last owned.
    """

    def __init__(self, comm: Comm, ids: Array, owned: slice | Array, noun: str) -> None:
        self.comm, self.ids, self.noun, self._owned = comm, ids, noun, owned

    @cached_property
    def directory(self) -> Directory:
        """Who owns what. Collective on first use."""
        return Directory(self.comm, self.ids[self._owned])

    @cached_property
    def index(self) -> IdIndex:
        """The row of each id held here. Local."""
        return IdIndex(self.ids)

    def fetch(self, wanted: Array, owners: Array | None = None) -> Fetch:
        """A plan that brings the owners' rows for any ids."""
        if owners is None:
            owners = self.directory.find(wanted)
            with self.comm.together():
                if (owners < 0).any():
                    unknown = listing(wanted[owners < 0])
                    raise InputError(f"the graph has no {self.noun} with id {unknown}")
        request = Exchange(self.comm, owners)
        return Fetch(request, self.index.find(request.forward(wanted)))

    def gather(self, values: ColumnT, root: int) -> ColumnT:
        """The owners' rows on the root, in ascending id order."""
        ids = self.ids[self._owned]
        plan = Exchange(self.comm, np.full(len(ids), root, np.int32))
        return rows_at(plan.forward(values[self._owned]), stable_order(plan.forward(ids)))

    def scatter(self, values: Array, root: int, count: int) -> Array:
        """The rows of the first `count` entities held, from the root's in ascending id order."""
        plan = Exchange(self.comm, np.full(count, root, np.int32))
        _, positions = dense_ranks(plan.forward(self.ids[:count]))
        return plan.reverse(take(values, positions))
