"""Spread labels outwards over a level, one edge at a time, across the ranks."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from engpar_mesh.kernels.compiling import kernel, prefetch, unsigned
from engpar_mesh.kernels.types import I32, U32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED
from engpar_mesh.partitioning.hypergraph.level import Level

_AHEAD = 8
#: Each hop is a round of messages, which a thin strand would make endless.
_MOST_HOPS = 100


def spread_labels(level: Level, labels: Array) -> Iterator[None]:
    """Give vertices labelled -1 a neighbour's label, in place, pausing before each hop.

    `labels` is int32, with an entry per local vertex. Collective.
    """
    edge_labels = np.full(len(level.edges.weights), -1, np.int32)
    edges_reached, reached = np.empty_like(edge_labels), np.empty_like(labels)
    offsets, pins = unsigned(level.edges.offsets), unsigned(level.edges.pins)
    has_spread = np.zeros(len(labels), bool)
    while True:
        level.halo.update(labels)
        front = np.flatnonzero((labels >= 0) & ~has_spread).astype(np.int32)
        if not level.comm.any(len(front)):
            return
        yield
        has_spread[front] = True
        count = _hand_on(*level.incidence, front, labels, edge_labels, edges_reached)
        _hand_on(offsets, pins, edges_reached[:count], edge_labels, labels, reached)


def nearest_labels(level: Level, labels: Array) -> Array:
    """The owned vertices' labels, with each -1 replaced by one nearby, if there is one."""
    if not level.comm.any((labels < 0).any()):
        return labels
    spread = np.array(level.halo.extend(labels), np.int32)
    for _ in islice(spread_labels(level, spread), _MOST_HOPS):
        pass
    return spread[: level.n_owned]


@kernel
def _hand_on(offsets: U32, entries: U32, rows: I32, labels: I32, targets: I32, reached: I32) -> int:
    """Give each row's label to those of its entries that have none. A hub passes nothing on."""
    count = 0
    for place in range(len(rows)):
        if place + 2 * _AHEAD < len(rows):
            prefetch(offsets, rows[place + 2 * _AHEAD])
            prefetch(entries, offsets[rows[place + _AHEAD]])
        row = rows[place]
        if offsets[row + 1] - offsets[row] <= LONGEST_FOLLOWED:
            for entry in range(offsets[row], offsets[row + 1]):
                if targets[entries[entry]] < 0:
                    targets[entries[entry]], reached[count] = labels[row], entries[entry]
                    count += 1
    return count
