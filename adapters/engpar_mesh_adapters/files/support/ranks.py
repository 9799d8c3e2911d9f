"""The ranks that read or write one file together, each with a slab of every long array.

A reader mixes reading, which may fail on one rank, with communication. So each collective here
first asks whether a rank has failed, and a rank that fails answers from `failing_together`. No
rank is then left waiting, and all raise the same error.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import (
    Array,
    distinct,
    distinct_in,
    even_starts,
    holders_of,
    repeated,
    stable_order,
)
from engpar_mesh.parallel.comm import Comm, Reduction
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.exchange import Exchange, allgather_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.ragged import ColumnT, rows_at, spread
from engpar_mesh_adapters.model.blocks import inverse, ranges

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)


class Ranks:
    """Every method but `even` is collective, and is called within `failing_together`."""

    def __init__(self, comm: Comm) -> None:
        self._comm, self.rank, self.size = comm, comm.rank, comm.size
        self._has_failed = False

    @contextmanager
    def failing_together(self) -> Iterator["Ranks"]:
        """Raise any rank's exception on every rank."""
        try:
            yield self
        except Exception:
            if self._has_failed:
                raise
            self._has_failed = self.size > 1
            with self._comm.together():
                raise
        self.healthy()

    def healthy(self) -> Comm:
        """The communicator, for one collective call, once it is known that no rank has failed."""
        if self.size > 1:
            self._has_failed = True
            with self._comm.together():
                pass
            self._has_failed = False
        return self._comm

    def reduce(self, values: ArrayLike, op: Reduction = "sum") -> Array:
        return self.healthy().allreduce(values, op)

    def total(self, count: int | np.integer[Any]) -> int:
        return self.healthy().total(count)

    def highest(self, number: ArrayLike) -> int:
        return int(self.reduce(np.asarray(number, np.int64), "max"))

    def any(self, condition: object) -> bool:
        return self.healthy().any(condition)

    def union(self, items: Iterable[H]) -> list[H]:
        """The few items of all ranks, in order of first appearance."""
        own = list(items)
        return list(self.healthy().union(own))

    def bcast(self, value: T, root: int = 0) -> T:
        return self.healthy().bcast(value, root)

    def gathered(self, rows: Array) -> Array:
        """All ranks' rows on every rank. Only for what is far smaller than the mesh."""
        return allgather_rows(self.healthy(), rows)

    def even(self, total: int) -> "Slab":
        """So many rows, divided evenly. Local."""
        return Slab(self, even_starts(total, self.size))

    def slab(self, count: int | np.integer[Any]) -> "Slab":
        """The rows of all ranks end to end, where this one has so many."""
        return Slab(self, self.healthy().starts(count))

    def route(self, destinations: Array, rows: Array | None = None) -> "Route":
        return Route(self, Exchange(self.healthy(), destinations, rows))

    def by_key(self, keys: Array) -> "Route":
        """Brings equal integers to one rank, and lower ones to lower ranks."""
        keys = keys.astype(np.int64, copy=False)
        if self.size == 1:
            return self.route(np.zeros(len(keys), np.int8))
        return Route(self, Directory(self.healthy(), keys).to_home)

    def repeated(self, ids: Array) -> Array:
        """The integers that occur more than once, each on one rank."""
        ids = ids.astype(np.int64, copy=False)
        return repeated(ids if self.size == 1 else self.by_key(ids).forward(ids))

    def are_sorted(self, keys: Array) -> bool:
        """Whether the integers of all ranks, end to end, never fall."""
        slab, keys = self.slab(len(keys)), keys.astype(np.int64, copy=False)
        before = slab.fetch(keys, np.arange(max(slab.first - 1, 0), slab.first))
        return not self.any((keys[1:] < keys[:-1]).any() or (keys[:1] < before).any())

    def places(self, keys: Array) -> Array:
        """Where each integer stands once those of all ranks are sorted stably."""
        if self.are_sorted(keys):
            return self.slab(len(keys)).positions()
        keys = keys.astype(np.int64, copy=False)
        route = self.by_key(keys)
        order = stable_order(route.forward(keys))
        return route.reverse(inverse(order, len(order)) + self.slab(len(order)).first)

    def grouped_places(self, groups: Array, n_groups: int) -> Array:
        """`places` for a few distinct keys, from 0."""
        places = self.stretch_places(np.bincount(groups, minlength=n_groups))
        if (groups[1:] >= groups[:-1]).all():
            return places
        return spread(places, stable_order(groups), len(groups))

    def stretch_places(self, lengths: ArrayLike) -> Array:
        """`grouped_places` for keys that ascend, from how many there are of each."""
        counts = np.asarray(lengths, np.int64)
        totals, below = self.reduce(counts), self.healthy().sum_below(counts)
        return ranges(np.cumsum(totals) - totals + below, counts)

    def located(self, ids: Array, wanted: list[Array]) -> tuple[Array, Array]:
        """Distinct ids, among them all the wanted ones that a rank has; and their positions.

        An id's position is its place when the ranks' `ids` lie end to end.
        """
        if self.size == 1:
            return ids, np.arange(len(ids))
        ids = ids.astype(np.int64, copy=False)
        asked = distinct_in(wanted)
        first, directory = self.slab(len(ids)).first, Directory(self.healthy(), ids)
        holders = directory.find(asked)
        asked, route = asked[holders >= 0], self.route(holders[holders >= 0])
        return asked, route.reverse(IdIndex(ids).find(route.forward(asked)) + np.int64(first))

    def find(self, ids: Array, wanted: Array) -> Array:
        """The position of each wanted id, or -1."""
        known, positions = self.located(ids, [wanted])
        return np.append(positions, -1)[IdIndex(known).find(wanted.ravel())].reshape(wanted.shape)


#: One rank, whose slab is the whole.
ALONE = Ranks(Comm())


@dataclass(frozen=True)
class Route:
    """An exchange plan that waits for no failed rank."""

    _ranks: Ranks
    _plan: Exchange

    def forward(self, values: ColumnT) -> ColumnT:
        self._ranks.healthy()
        return self._plan.forward(values)

    def reverse(self, values: ColumnT) -> ColumnT:
        self._ranks.healthy()
        return self._plan.reverse(values)


@dataclass(frozen=True)
class Slab:
    """This rank's consecutive rows of a long array. A *position* is a row of the whole array."""

    ranks: Ranks
    #: Where each rank's rows begin, and last the total.
    starts: Array

    @property
    def first(self) -> int:
        return int(self.starts[self.ranks.rank])

    @property
    def count(self) -> int:
        return int(self.starts[self.ranks.rank + 1]) - self.first

    @property
    def total(self) -> int:
        return int(self.starts[-1])

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + self.count)

    def positions(self) -> Array:
        return np.arange(self.first, self.first + self.count)

    def cut(self, lengths: Iterable[int]) -> list[slice]:
        """This rank's rows of each of several arrays that make up the whole."""
        bounds = np.cumsum([0, *lengths]).tolist()
        ends = self.first, self.first + self.count
        return [slice(*(min(max(at, a), b) - a for at in ends)) for a, b in pairwise(bounds)]

    def holders(self, positions: Array) -> Array:
        return holders_of(self.starts, positions)

    def fetch(self, values: ColumnT, positions: Array) -> ColumnT:
        """The rows at these positions, given this rank's own. Collective."""
        if self.ranks.size == 1:
            return rows_at(values, positions)
        route = self.ranks.route(self.holders(positions))
        asked = route.forward(positions.astype(np.int64, copy=False))
        return route.reverse(rows_at(values, asked - self.first))

    def deliver(self, positions: Array, *columns: Array) -> list[Array]:
        """Take each entry to the rank that has its position. Collective.

        Returns the local rows of those that arrive, and their columns.
        """
        if self.ranks.size == 1:
            return [positions, *columns]
        route = self.ranks.route(self.holders(positions))
        rows = route.forward(positions.astype(np.int64, copy=False)) - self.first
        return [rows, *map(route.forward, columns)]

    def assemble(self, positions: Array, values: Array) -> Array:
        """This rank's rows, from a value for each position on some rank. Collective."""
        rows, arrived = self.deliver(positions, values)
        return spread(arrived, rows, self.count)

    def members(self, positions: Array) -> Array:
        """The ascending local rows that any rank names. Collective."""
        return distinct(self.deliver(positions)[0])
