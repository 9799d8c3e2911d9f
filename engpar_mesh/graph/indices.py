"""How a rank names vertices while edges come and go, and their local indices afterwards."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from engpar_mesh.graph.layout import Layout, order_ghosts
from engpar_mesh.graph.table import EdgeTable, forward_edges
from engpar_mesh.parallel.arrays import (
    MAX_LOCAL,
    Array,
    chunks,
    distinct_in,
    holders_of,
    stable_order,
    take,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex


class Indices(ABC):
    """Until `settle`, pins are provisional indices."""

    comm: Comm

    @abstractmethod
    def provisional(self, table: EdgeTable) -> EdgeTable:
        """From a table as this rank held it beforehand."""

    @abstractmethod
    def is_foreign(self, pins: Array) -> Array:
        """Marks those that another rank owns."""

    @abstractmethod
    def owners_of(self, pins: Array) -> Array: ...

    @abstractmethod
    def ids_of(self, pins: Array) -> Array: ...

    @abstractmethod
    def settle(self, tables: list[EdgeTable]) -> Layout:
        """Number the ghosts for good, rewriting the tables' pins in place. Collective."""

    @abstractmethod
    def _forward(self, plan: Exchange, leaving: EdgeTable) -> EdgeTable: ...

    def send(self, table: EdgeTable, rows: Array, ranks: Array) -> tuple[EdgeTable, Array]:
        """Send edge `rows[i]` to `ranks[i]`. Returns the arrivals and their sources. Collective."""
        order = stable_order(ranks)
        leaving, plan = table.select(rows[order]), Exchange(self.comm, ranks[order])
        return self._forward(plan, leaving), plan.sources


class LocalIndices(Indices):
    """For any ids and owners. Beforehand, the edges' pins index the `held` vertices.

    The owned vertices have their final indices. Any other may have several provisional ones.
    """

    def __init__(self, comm: Comm, owned_ids: Array, held_ids: Array, held_owners: Array) -> None:
        self.comm, self.owned_ids, self.n_owned = comm, owned_ids, len(owned_ids)
        self._index = IdIndex(owned_ids)
        self.ids, self.owners = owned_ids, np.full(self.n_owned, comm.rank, np.int32)
        #: The provisional index of each held vertex.
        self.of_held = self._admit(held_ids, held_owners)

    def hold(self, ids: Array, owners: Array) -> Array:
        """Add held vertices, and return their places among all those held."""
        self.of_held = np.concatenate([self.of_held, self._admit(ids, owners)])
        return np.arange(len(self.of_held) - len(ids), len(self.of_held))

    def _admit(self, ids: Array, owners: Array) -> Array:
        local = self._index.find(ids)
        foreign = np.flatnonzero(local < 0)
        if len(foreign):
            local[foreign] = np.arange(len(self.ids), len(self.ids) + len(foreign))
            self.ids = np.concatenate([self.ids, ids[foreign]])
            self.owners = np.concatenate([self.owners, owners[foreign]])
        return local

    def provisional(self, table: EdgeTable) -> EdgeTable:
        # On one rank the vertices mostly keep their indices, and no pin is rewritten later.
        is_settled = self.comm.size == 1 and np.array_equal(self.of_held, np.arange(self.n_owned))
        is_settled &= table.pins.dtype == np.int32
        return table if is_settled else table.renumbered(self.of_held)

    def is_foreign(self, pins: Array) -> Array:
        return pins >= self.n_owned

    def owners_of(self, pins: Array) -> Array:
        return take(self.owners, pins)

    def ids_of(self, pins: Array) -> Array:
        return take(self.ids, pins)

    def _forward(self, plan: Exchange, leaving: EdgeTable) -> EdgeTable:
        is_wide = self.comm.any(self.ids.max(initial=0) > MAX_LOCAL or self.ids.min(initial=0) < 0)
        ids = self.ids if is_wide else self.ids.astype(np.int32)  # they are most of the bytes
        arrived = forward_edges(plan, leaving.renumbered(ids))
        _, owners = plan.forward_ragged(leaving.offsets, self.owners_of(leaving.pins))
        return replace(arrived, pins=self._admit(arrived.pins, owners))

    def settle(self, tables: list[EdgeTable]) -> Layout:
        provisional = len(self.ids) > self.n_owned
        places = [np.flatnonzero(self.is_foreign(table.pins)) for table in tables if provisional]
        used = np.zeros(len(self.ids), bool)
        for table, at in zip(tables, places, strict=False):
            used[table.pins[at]] = True
        ghosts, owners, positions = order_ghosts(self.ids[used], self.owners[used])
        final = np.empty(len(used), np.int32)
        final[used] = self.n_owned + positions
        for table, at in zip(tables, places, strict=False):
            table.pins[at] = final[table.pins[at]]
        return Layout.of_vertices(self.comm, self.owned_ids, self._index, ghosts, owners)


class PositionIndices(Indices):
    """For consecutive ids, of which each rank owns one range. A pin is a position among them all.

    That is the same on every rank and tells the owner, so pins travel as they are.
    """

    def __init__(self, comm: Comm, owned_ids: Array, first_id: int) -> None:
        self.comm, self._owned_ids, self._first_id = comm, owned_ids, first_id
        self._starts = comm.starts(len(owned_ids))
        self._first = int(self._starts[comm.rank])

    def provisional(self, table: EdgeTable) -> EdgeTable:
        return table

    def is_foreign(self, pins: Array) -> Array:
        marks = np.empty(len(pins), bool)
        for chunk in chunks(len(pins)):
            # As unsigned numbers, those below the range wrap round to far above it.
            places = (pins[chunk] - self._first).view(np.uint32)
            np.greater_equal(places, len(self._owned_ids), out=marks[chunk])
        return marks

    def owners_of(self, pins: Array) -> Array:
        return holders_of(self._starts, pins)

    def ids_of(self, pins: Array) -> Array:
        return pins + np.int64(self._first_id)

    def _forward(self, plan: Exchange, leaving: EdgeTable) -> EdgeTable:
        return forward_edges(plan, leaving)

    def settle(self, tables: list[EdgeTable]) -> Layout:
        places = [np.flatnonzero(self.is_foreign(table.pins)) for table in tables]
        named = [table.pins[at] for table, at in zip(tables, places, strict=True)]
        ghosts, owned = distinct_in(named), self._owned_ids
        index = IdIndex(ghosts)
        for table, at, some in zip(tables, places, named, strict=True):
            np.subtract(table.pins, self._first, out=table.pins)
            table.pins[at] = len(owned) + index.find_known(some)
        ids, owners = self.ids_of(ghosts), self.owners_of(ghosts)
        return Layout.of_vertices(self.comm, owned, IdIndex(owned), ids, owners)
