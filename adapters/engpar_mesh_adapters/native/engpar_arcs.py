"""EnGPar's plain graphs, whose edges are arcs that the source's owner holds. All is collective."""

from dataclasses import replace

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.construction import refuse_unowned_pins
from engpar_mesh.graph.table import EdgeTable, concatenate, forward_edges
from engpar_mesh.parallel.arrays import Array, dense_ranks, ranks_from, row_of_entries
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InvalidGraphError, listing
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.mesh.matching import Points, match_rows, sort_across
from engpar_mesh_adapters.native.engpar_part import EngparPart, arcs_of


def owners_of(comm: Comm, part: EngparPart, ids: Array) -> Array:
    """The rank that owns each of these vertices."""
    owners = Directory(comm, part.owned_ids).find(ids)
    with comm.together():
        refuse_unowned_pins(ids, owners)
    return owners


def with_arcs(comm: Comm, part: EngparPart, offered: list[EdgeTable]) -> EngparPart:
    """The part with each type's offered arcs on their sources' owners.

    Of the arcs from one vertex to another, one rank's are kept: the owner's, or else the lowest's.
    """
    with comm.together():
        for table in offered:
            if (wrong := np.diff(table.offsets) != 2).any():
                raise InvalidGraphError(
                    f"edge {listing(table.ids[wrong])} of a plain graph needs 2 pins"
                )
    if not comm.any(sum(len(table.ids) for table in offered)):
        return part
    tables = []
    for edge_type, table in enumerate(offered):
        plan, own = Exchange(comm, owners_of(comm, part, table.pins[::2])), part.listed(edge_type)
        arcs = concatenate([own, forward_edges(plan, table)])
        listers = np.r_[np.full(len(own.ids), -1), plan.sources]
        ends = dense_ranks(arcs.pins)[1]
        order, starts, _ = match_rows([ends[::2], ends[1::2]])
        is_kept = listers == listers[order[starts]][ranks_from(order, starts)]
        tables.append(arcs.select(np.flatnonzero(is_kept)))
    return part.with_edges(tables)


def reversed_arcs(arcs: EdgeTable) -> EdgeTable:
    return replace(arcs, pins=arcs.pins.reshape(-1, 2)[:, ::-1].ravel())


def moved_arcs(part: EngparPart, edge_type: int, move: em.Migration) -> EdgeTable:
    """The arcs, once they have followed their sources."""
    arcs, offsets = part.listed(edge_type), part.edges[edge_type].of_vertices.offsets
    ids, _ = move.vertex_data(arcs.ids, offsets=offsets)
    weights, _ = move.vertex_data(arcs.columns["weights"], offsets=offsets)
    targets, offsets = move.vertex_data(arcs.pins[1::2], offsets=offsets)
    sources = move.graph.owned_ids[row_of_entries(offsets)]
    return arcs_of(ids, np.column_stack([sources, targets]), weights)


def undirected(comm: Comm, arcs: EdgeTable) -> EdgeTable:
    """One edge for each pair of vertices, which weighs as much as its heavier direction.

    Loops are dropped, as none is ever cut.
    """
    ids, ends = dense_ranks(arcs.pins)
    sources, targets = ends[::2], ends[1::2]
    kept = sources != targets
    order, starts, keys = match_rows(sort_across([sources[kept], targets[kept]]))
    edge_ids, count = Points(comm, ids).number(keys)[0], len(keys[0])
    slots = 2 * ranks_from(order, starts).astype(np.int64) + (sources < targets)[kept]
    sums = np.bincount(slots, arcs.columns["weights"][kept], 2 * count).reshape(count, 2)
    weights = Directory(comm, edge_ids).combine(sums.max(axis=1).astype(np.float64), "max")
    return arcs_of(edge_ids, ids[np.column_stack(keys)], weights)


def arc_loads(part: EngparPart, edge_type: int) -> EdgeTable:
    """An edge of one pin on each vertex, which weighs as much as the arcs that leave it."""
    edges, ids = part.of_type(edge_type), part.owned_ids
    loads = np.bincount(edges.table.pins[::2], edges.weights, len(ids)).astype(np.float64)
    offsets = np.arange(len(ids) + 1, dtype=np.int32)
    return EdgeTable(name_of_loads(edge_type), ids, offsets, ids, {"weights": loads})


def name_of_loads(edge_type: int) -> str:
    return f"arcs of type {edge_type}"
