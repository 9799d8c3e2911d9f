"""A distributed directory: which ranks hold a global id.

Each rank is the *home* of one range of ids. The ranges come from a random sample, so they are
even whatever the numbering, and their order gives the ids a global order.
"""

from functools import cached_property

import numpy as np

from engpar_mesh.parallel.arrays import (
    Array,
    holders_of,
    is_increasing,
    ranks_from,
    run_starts,
    sort_with_order,
    take,
)
from engpar_mesh.parallel.comm import UFUNCS, Comm, Reduction
from engpar_mesh.parallel.exchange import Exchange, allgather_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.ragged import Ragged

# So many ids for each range make the ranges even to some 6%.
_SAMPLES_PER_RANK = 256
# A sample up to this size is sorted on every rank, and a larger one across the ranks.
_MOST_SAMPLES_GATHERED = 2048


class Directory:
    """The int64 ids that the ranks hold; each listing of an id is a *copy*. All is collective."""

    def __init__(self, comm: Comm, ids: Array) -> None:
        self.comm = comm
        self._splitters = _splitters(comm, ids)
        self.to_home = Exchange(comm, self._homes(ids))
        arrived = self.to_home.forward(ids)
        ordered, self._order = sort_with_order(arrived)
        self._is_first = run_starts(ordered)
        #: The distinct ids at home here, ascending.
        self.keys: Array = ordered[self._is_first]

    @cached_property
    def key_of_arrival(self) -> Array:
        """For each copy that came home, the position of its id in `keys`. Local."""
        return ranks_from(self._order, self._is_first)

    @cached_property
    def _first_arrivals(self) -> Array:
        return self._order[self._is_first]

    @cached_property
    def _holders(self) -> Array:
        """The lowest holder of each key, then -1 for an id that nobody holds."""
        return np.append(take(self.to_home.sources, self._first_arrivals), np.int32(-1))

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.keys)

    def clashes(self) -> tuple[Array, Array, Array]:
        """The ids at home here that have a second copy, and the ranks of both copies. Local."""
        later = np.flatnonzero(~self._is_first)
        if not len(later):
            return later, later, later
        sources, copies = self.to_home.sources, self._order[later]
        ids = self.keys[self.key_of_arrival[copies]]
        return ids, sources[self._order[later - 1]], sources[copies]

    def answer(self, per_key: Array) -> Array:
        """Give each copy the row that its home has for it."""
        return self.to_home.reverse(take(per_key, self.key_of_arrival))

    @cached_property
    def lowest_holders(self) -> Array:
        """For each copy, the lowest rank that holds its id."""
        return self.answer(self._holders)

    @cached_property
    def copy_counts(self) -> Array:
        """For each copy, how many there are of its id."""
        return self.answer(np.bincount(self.key_of_arrival).astype(np.int32))

    def combine(self, values: Array, op: Reduction) -> Array:
        """For each copy, the values of all copies of its id, combined."""
        arrived = self.to_home.forward(values)
        combined = take(arrived, self._first_arrivals)
        later = self._order[~self._is_first]
        UFUNCS[op].at(combined, self.key_of_arrival[later], arrived[later])
        return self.answer(combined)

    def count_below(self, counts: Array) -> tuple[Array, int]:
        """For each copy, the sum of the counts of all lower ids; and the sum of all counts."""
        arrived = self.to_home.forward(counts)
        per_key = np.bincount(self.key_of_arrival, arrived).astype(np.int64)
        first, total = self.comm.span(per_key.sum())
        return self.answer(first + np.cumsum(per_key) - per_key), total

    def find(self, wanted: Array) -> Array:
        """The lowest rank that holds each wanted id, or -1."""
        question = Exchange(self.comm, self._homes(wanted))
        return question.reverse(self._holders[self._index.find(question.forward(wanted))])

    def deliver(self, ids: Array, values: Array) -> Ragged:
        """For each copy, the values that any rank addresses to its id, in rank order."""
        letters = Exchange(self.comm, self._homes(ids))
        keys, arrived = self._index.find(letters.forward(ids)), letters.forward(values)
        per_key = Ragged.grouped(arrived[keys >= 0], keys[keys >= 0], len(self.keys))
        return self.to_home.reverse(per_key[self.key_of_arrival])

    def _homes(self, ids: Array) -> Array:
        return holders_of(self._splitters, ids) + 1


def has_repeats(comm: Comm, ids: Array) -> bool:
    """Whether any id has two copies, at half the cost of a directory. `ids` must be ascending."""
    cuts = np.searchsorted(ids, _splitters(comm, ids))
    homes = np.repeat(np.arange(comm.size, dtype=np.int32), np.diff(np.r_[0, cuts, len(ids)]))
    arrived = Exchange(comm, homes).forward(ids)
    arrived.sort(kind="stable")  # this kind merges the ascending runs that the ranks sent
    return comm.any(not is_increasing(arrived))


def _splitters(comm: Comm, ids: Array) -> Array:
    """The first id of each rank's range but the first's. No rank sees all of a large sample."""
    total = comm.total(len(ids))
    if comm.size == 1 or total == 0:
        return ids[:0]
    rng = np.random.default_rng(comm.rank)
    count = -(-len(ids) * _SAMPLES_PER_RANK * comm.size // total)
    sample = ids[rng.integers(max(len(ids), 1), size=count)]
    if _SAMPLES_PER_RANK * comm.size <= _MOST_SAMPLES_GATHERED:
        sample = np.sort(allgather_rows(comm, sample))
        return sample[np.arange(1, comm.size) * len(sample) // comm.size]
    # About one id for each rank makes rough ranges, the longest of them log(ranks) times the mean.
    rough = np.sort(allgather_rows(comm, sample[::_SAMPLES_PER_RANK]))
    homes = np.searchsorted(rough, sample) * comm.size // (len(rough) + 1)
    sample = np.sort(Exchange(comm, homes).forward(sample))
    first, total = comm.span(len(sample))
    places = np.arange(1, comm.size) * total // comm.size - first
    return allgather_rows(comm, sample[places[(places >= 0) & (places < len(sample))]])
