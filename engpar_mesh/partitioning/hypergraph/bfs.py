"""What lies near what: labels that spread outwards across the ranks, and the parts that touch."""

from collections.abc import Iterator

import numpy as np

from engpar_mesh.kernels.compiling import kernel, prefetch
from engpar_mesh.kernels.types import I32, U32
from engpar_mesh.parallel.arrays import Array, distinct, distinct_pairs, row_of_entries, take
from engpar_mesh.partitioning.hypergraph.columns import sums_by_key
from engpar_mesh.partitioning.hypergraph.level import Level

_AHEAD = 8
#: Each hop is a round of messages, which a thin strand would make endless.
_MOST_HOPS = 100


def spread_labels(level: Level, labels: Array) -> Iterator[Array]:
    """Give the local vertices labelled -1 a neighbour's label, in place. Collective.

    It pauses before each hop, with the owned vertices that the last one reached.
    """
    (arcs, edges, incidence, _), n_owned = level.topology, level.n_owned
    edge_labels = np.full(len(edges.offsets) - 1, -1, np.int32)
    edges_reached, reached = np.empty_like(edge_labels), np.empty_like(labels)
    front = np.flatnonzero(labels[:n_owned] >= 0).astype(np.int32)
    for _ in range(_MOST_HOPS):
        if not level.comm.any(len(front)):
            return
        yield front
        count = _hand_on(*incidence, front, labels, edge_labels, edges_reached)
        count = _hand_on(*edges[:2], edges_reached[:count], edge_labels, labels, reached)
        count += _hand_on(*arcs[:2], front, labels, labels, reached[count:])
        front = reached[:count][reached[:count] < n_owned]
        if level.comm.size > 1:
            offers, rows = level.halo.plan.forward(labels[n_owned:]), level.halo.shared_rows
            is_news = (offers >= 0) & (labels[rows] < 0)
            labels[rows[is_news]] = offers[is_news]
            front = np.concatenate([front, distinct(rows[is_news])], dtype=np.int32)


def nearest_labels(level: Level, labels: Array) -> Array:
    """The owned vertices' labels, with each -1 replaced by one nearby, if there is one."""
    if not level.comm.any((labels < 0).any()):
        return labels
    spread = np.array(level.halo.extend(labels), np.int32)
    for _ in spread_labels(level, spread):
        pass
    return spread[: level.n_owned]


def borders(level: Level, local_parts: Array, nparts: int) -> tuple[Array, Array, Array]:
    """The pairs of parts that this rank's edges join, lower first, and the weight of those edges.

    An edge counts as a chain of its parts, as a clique of them could be far too large.
    """
    cut = level.measure_edges(local_parts, nparts).cut
    edges = level.edges.select(cut[level.counted[cut]])
    rows, touched = distinct_pairs(row_of_entries(edges.offsets), take(local_parts, edges.pins))
    follows = np.flatnonzero(rows[1:] == rows[:-1])
    pairs = touched[follows].astype(np.int64) * nparts + touched[follows + 1]
    keys, weights = sums_by_key(pairs, edges.weights[rows[follows]])
    return keys // nparts, keys % nparts, weights


@kernel
def _hand_on(offsets: U32, entries: U32, rows: U32, labels: I32, targets: I32, reached: U32) -> int:
    """Give each row's label to those of its entries that have none."""
    count = 0
    for place in range(len(rows)):
        if place + 2 * _AHEAD < len(rows):
            prefetch(offsets, rows[place + 2 * _AHEAD])
            prefetch(entries, offsets[rows[place + _AHEAD]])
        row = rows[place]
        for entry in range(offsets[row], offsets[row + 1]):
            if targets[entries[entry]] < 0:
                targets[entries[entry]], reached[count] = labels[row], entries[entry]
                count += 1
    return count
