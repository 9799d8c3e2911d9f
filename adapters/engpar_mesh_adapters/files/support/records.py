"""Parts of a stored array of numbers, and the records of unequal length that it may hold."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.files.support.source import BadFile

#: A rank guesses its first record among so many values, by so many sound records in a row.
_TRIED, _FOLLOWED = 256, 16


def flat_range(array: Any, rows: slice) -> Array:
    """`array.ravel()[rows]` for an HDF5 dataset, reading little more than that."""
    begin, end, outer = rows.start, rows.stop, list[int]()
    if begin >= end:
        return np.empty(0, array.dtype)
    for axis in range(1, len(array.shape) + 1):
        width = math.prod(array.shape[axis:])
        low, high = begin // width, -(-end // width)
        begin, end = begin - low * width, end - low * width
        if high - low > 1:
            return np.ravel(array[(*outer, slice(low, high))])[begin:end]
        outer.append(low)
    return np.ravel(array[tuple(outer)])


def record_starts(ranks: Ranks, total: int, lengths: Callable[[slice], Array]) -> tuple[Array, int]:
    """Where the records start, if only each one's first values say where the next one does.

    `lengths` gives the length that a record would have if it started at each of some values, or 0.
    Returns the starts within this rank's slab of the values; and the first broken record's, or
    `total`. Each rank guesses where it comes in, until the rank before it agrees. Collective.
    """
    slab = ranks.even(total)
    walk = _Walk(lengths(slab.rows), slab.first, total)
    entry = walk.guess() if ranks.rank else 0
    starts, reached, is_sound = walk.starting_at(entry)
    onward = ranks.route(np.array([(ranks.rank + 1) % ranks.size]))
    while True:
        told = int(onward.forward(np.array([reached if is_sound else -1], np.int64))[0])
        is_wrong = ranks.rank > 0 and told not in (-1, entry)
        if is_wrong:
            starts, reached, is_sound = walk.starting_at(entry := told)
        if not ranks.any(is_wrong):
            broken = int(ranks.reduce(np.int64(total if is_sound else reached), "min"))
            return starts[starts < broken], broken


class _Walk:
    """The records of a slab are a path in a graph, in which each value leads to the next start."""

    def __init__(self, lengths: Array, first: int, total: int) -> None:
        count = len(lengths)
        if count >= MAX_LOCAL // 2:
            raise BadFile(f"a list of cells has {count} values for one rank; use more ranks")
        self._lengths, self._first = lengths, first
        self._next = np.arange(count + 1, dtype=np.int32)
        fits = (lengths > 0) & (lengths <= np.int64(total - first) - self._next[:-1])
        self._next[:-1] += np.where(fits, lengths, 0).clip(max=np.int32(count)).astype(np.int32)
        np.minimum(self._next, count, out=self._next)

    def guess(self) -> int:
        here: Array = np.arange(min(_TRIED, len(self._next)))
        for _ in range(_FOLLOWED):
            here = self._next[here]
        is_sound = (self._next[here] > here) | (here == len(self._lengths))
        return self._first + int(is_sound.argmax())

    def starting_at(self, entry: int) -> tuple[Array, int, bool]:
        """The starts; where the next record starts; and whether that is past this slab."""
        from scipy.sparse.csgraph import breadth_first_order  # slow to load

        count = len(self._lengths)
        if entry - self._first >= count:
            return np.empty(0, np.int64), entry, True
        rows = np.arange(count + 2, dtype=np.int32)
        steps = csr_array((np.ones(count + 1), self._next, rows), (count + 1, count + 1))
        path: Array = breadth_first_order(steps, entry - self._first, return_predecessors=False)
        starts = path[:-1] + np.int64(self._first)
        if path[-1] < count:
            return starts, self._first + int(path[-1]), False
        return starts, int(starts[-1]) + int(self._lengths[path[-2]]), True
