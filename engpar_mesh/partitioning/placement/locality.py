"""Mend a poor distribution. Clusters and searches stay within a rank, so ranks must be compact."""

from itertools import islice

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, distinct_pairs, row_of_entries, take, take_rows
from engpar_mesh.parallel.exchange import gather_rows
from engpar_mesh.partitioning.hypergraph.bfs import spread_labels
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.initial.metis import metis_parts
from engpar_mesh.partitioning.placement import tuning


def better_ranks(level: Level, rng: np.random.Generator) -> Array | None:
    """A rank for each owned vertex, or None if the vertices are well placed already."""
    comm = level.comm
    if comm.size == 1:
        return None
    uneven = comm.any(level.n_owned * comm.size > tuning.MOST_UNEVEN * level.n_global)
    n_cut = comm.total(len(level.interface_rows))
    if not uneven and n_cut <= tuning.MOST_CUT * comm.total(len(level.counted)):
        return None
    regions, count = _grow_regions(level, rng)
    ranks = _ranks_of_regions(level, regions, count)[regions]
    if uneven:
        return ranks[: level.n_owned]
    new_cut = level.measure_edges(ranks, comm.size).cut_edges
    gains = comm.total(len(new_cut)) < tuning.WORTH_MOVING * n_cut
    return ranks[: level.n_owned] if gains else None


def _grow_regions(level: Level, rng: np.random.Generator) -> tuple[Array, int]:
    """A region per local vertex, grown breadth first from random seeds; and their number."""
    comm, n_owned = level.comm, level.n_owned
    wanted = -(-n_owned * tuning.REGIONS_PER_RANK * comm.size // level.n_global)
    front = rng.choice(n_owned, min(wanted, n_owned), replace=False)
    starts = comm.starts(len(front))
    regions = np.full(level.n_local, -1, np.int32)
    regions[front] = starts[comm.rank] + np.arange(len(front))
    for _ in islice(spread_labels(level, regions), tuning.MOST_HOPS):
        pass
    # What no seed reaches, in small components or far down a thin strand, is dealt out in order.
    stranded = np.flatnonzero(regions[:n_owned] < 0)
    regions[stranded] = starts[-1] + starts[comm.rank] + stranded * len(front) // max(n_owned, 1)
    level.halo.update(regions)
    return regions, 2 * int(starts[-1])


def _ranks_of_regions(level: Level, regions: Array, count: int) -> Array:
    comm = level.comm
    cut = level.measure_edges(regions, count).cut_edges
    offsets, pins = take_rows(level.edges.offsets, level.edges.pins, cut[level.counted[cut]])
    rows, touched = distinct_pairs(row_of_entries(offsets), take(regions, pins))
    follows = np.flatnonzero(rows[1:] == rows[:-1])
    pairs = (touched[follows], touched[follows + 1])
    local = scipy.sparse.coo_array((np.ones(len(follows)), pairs), (count, count)).tocsr().tocoo()
    first, second, weights = (gather_rows(comm, x) for x in (local.row, local.col, local.data))
    sizes = comm.allreduce(np.bincount(regions[: level.n_owned], minlength=count))
    ranks = np.zeros(count, np.int32)
    if comm.rank == 0:
        graph = scipy.sparse.coo_array((weights, (first, second)), (count, count)).tocsr()
        ranks = metis_parts(graph + graph.T, sizes, np.full(comm.size, 1 / comm.size), 1.05, 0)
    return comm.allreduce(ranks, "max")
