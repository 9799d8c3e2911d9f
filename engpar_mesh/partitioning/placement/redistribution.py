"""Working copies of a level on other ranks. The caller's graph never moves."""

import numpy as np

from engpar_mesh.parallel.arrays import (
    MAX_LOCAL,
    Array,
    distinct,
    distinct_pairs,
    holders_of,
    offsets_of,
    row_of_entries,
    take,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange, allgather_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.partitioning.hypergraph.columns import shrunk
from engpar_mesh.partitioning.hypergraph.edges import Edges
from engpar_mesh.partitioning.hypergraph.level import NO_GHOSTS, Level, Vertices


def redistribute(
    level: Level, destinations: Array, to_send: Array | None = None
) -> tuple[Level, Exchange]:
    """The level with each owned vertex on the given rank, and the plan that took them there.

    `to_send` marks each edge on one rank; it is needed if only that rank holds the edge.
    """
    comm = level.comm
    plan = Exchange(comm, destinations)
    vertices = Vertices(*(shrunk(plan.forward(column)) for column in level.vertices))
    starts = comm.starts(len(vertices.sizes))
    first, end = (int(start) for start in starts[comm.rank : comm.rank + 2])
    arrived_ids = np.arange(first, end, dtype=np.int32 if starts[-1] < MAX_LOCAL else np.int64)
    ids = level.halo.extend(plan.reverse(arrived_ids))
    edges = _send_edges(level, level.halo.extend(destinations), ids, to_send)
    foreign = np.flatnonzero((edges.pins < first) | (edges.pins >= end))
    foreign_ids = edges.pins[foreign].astype(np.int64)
    ghost_ids = distinct(foreign_ids)
    pins = (edges.pins - first).astype(np.int32, copy=False)
    pins[foreign] = end - first + IdIndex(ghost_ids).find(foreign_ids)
    edges = edges._replace(pins=pins)
    owners = holders_of(starts, ghost_ids)
    return Level(comm, (owners, ghost_ids - starts[owners]), vertices, edges, level.kinds), plan


def _send_edges(level: Level, ranks: Array, ids: Array, to_send: Array | None) -> Edges:
    """Send each edge, with global ids for pins, to the ranks of its pins."""
    edges, counted = level.edges, level.counted if to_send is None else to_send
    cut = level.measure_edges(ranks, level.comm.size).cut
    is_whole = counted.copy()
    is_whole[cut] = False
    whole, cut = np.flatnonzero(is_whole), cut[counted[cut]]
    spread = edges.select(cut)
    cut_ranks, cut_rows = distinct_pairs(ranks[spread.pins], cut[row_of_entries(spread.offsets)])
    whole_ranks = take(ranks, take(edges.pins, take(edges.offsets, whole)))
    plan = Exchange(level.comm, np.r_[whole_ranks, cut_ranks], np.r_[whole, cut_rows])
    offsets, pins = plan.forward_ragged(edges.offsets, take(ids, edges.pins))
    return Edges(offsets, pins, *(shrunk(plan.forward(column)) for column in edges[2:]))


def replicate(level: Level) -> tuple[Level, slice]:
    """A small level whole on every rank, less its coordinates; and this rank's place in it."""
    comm = level.comm
    starts = comm.starts(level.n_owned)
    mine = slice(starts[comm.rank], starts[comm.rank + 1])
    if comm.size == 1:
        return level, mine
    narrowest = np.min_scalar_type(starts[-1])  # every rank receives every pin
    ids = level.halo.extend(np.arange(mine.start, mine.stop, dtype=narrowest))
    own = level.edges.select(np.flatnonzero(level.counted))
    columns = np.diff(own.offsets), ids[own.pins], own.weights, own.kinds
    degrees, pins, weights, kinds = (allgather_rows(comm, column) for column in columns)
    edges = Edges(offsets_of(degrees), pins.astype(np.int32), weights, kinds)
    held = level.vertices._replace(coords=np.empty((level.n_owned, 0)))
    vertices = Vertices(*(allgather_rows(comm, column) for column in held))
    return Level(Comm(), NO_GHOSTS, vertices, edges, level.kinds), mine
