"""What each part would hold if it were a rank, for any number of parts. All is collective."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.graph.distribution import forward_edges
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import (
    Array,
    distinct,
    distinct_pairs,
    row_of_entries,
    stable_order,
)
from engpar_mesh.parallel.exchange import Exchange, gather_rows


def count_parts(g: Graph, parts: Array, nparts: int) -> list[dict[str, int]]:
    """Each part's vertices, hyperedges, cut hyperedges, ghosts and neighbours; right on rank 0."""
    comm, labels = g._comm, g.with_ghosts(parts)
    marks, rows = np.ones(len(labels), bool), np.arange(len(labels) + 1)
    part_of = csr_array((marks, labels, rows), (len(labels), nparts))
    held = cut = np.zeros(nparts, np.int64)
    needed_by: csr_array[Any] = csr_array((g.n_owned, nparts), dtype=bool)
    for key, edges in g.edges.items():
        pins = g.incidence(key) > 0
        touches = pins @ part_of
        edge_of = row_of_entries(touches.indptr)
        is_ours, is_cut = edges.owners == comm.rank, np.diff(touches.indptr) > 1
        held = held + np.bincount(touches.indices[is_ours[edge_of]], minlength=nparts)
        cut = cut + np.bincount(touches.indices[(is_ours & is_cut)[edge_of]], minlength=nparts)
        needed_by = needed_by + pins[is_cut][:, : g.n_owned].T @ touches[is_cut]
    vertices, takers = needed_by.nonzero()
    is_ghost = takers != parts[vertices]
    pairs = distinct_pairs(takers[is_ghost], parts[vertices[is_ghost]])
    takers_once, _ = distinct_pairs(*(gather_rows(comm, side) for side in pairs))
    columns = {
        "vertices": np.bincount(parts, minlength=nparts),
        "hyperedges": held,
        "cut_hyperedges": cut,
        "ghosts": np.bincount(takers[is_ghost], minlength=nparts),
        "neighbours": np.bincount(takers_once, minlength=nparts),
    }
    table = comm.allreduce(np.stack(list(columns.values()), 1)).tolist()
    return [dict(zip(columns, row, strict=True)) for row in table]


def construction_lists(g: Graph, parts: Array, nparts: int) -> list[dict[str, Any]]:
    """Each part's arguments for the construction calls on rank 0, and nothing elsewhere."""
    ids, labels, weights = (g.gather(rows) for rows in (g.owned_ids, parts, g.vertex_weights))
    tables = {
        str(key): _gather_edges(g, edges._table, edges.owners) for key, edges in g.edges.items()
    }
    if ids is None or labels is None or weights is None:
        return []
    members = _by_part(labels, np.arange(len(ids)), nparts)
    held = {}
    for key, table in tables.items():
        pin_parts = labels[np.searchsorted(ids, table.pins)]
        held[key] = _by_part(pin_parts, row_of_entries(table.offsets), nparts)
    lists = []
    for part, rows in enumerate(members):
        its = {key: table.select(held[key][part]) for key, table in tables.items()}
        pins = distinct(np.concatenate([ids[:0], *(table.pins for table in its.values())]))
        owners = labels[np.searchsorted(ids, pins)]
        ghosts = [at for at in stable_order(owners) if owners[at] != part]
        lists.append(
            {
                "vertices": ids[rows].tolist(),
                "vertex_weights": weights[rows].tolist(),
                "edge_types": {key: _edge_lists(table) for key, table in its.items()},
                "ghost_vertices": pins[ghosts].tolist(),
                "ghost_owners": owners[ghosts].tolist(),
            }
        )
    return lists


def _gather_edges(g: Graph, table: EdgeTable, owners: Array) -> EdgeTable:
    rows = np.flatnonzero(owners == g._comm.rank)
    plan = Exchange(g._comm, np.zeros(len(rows), np.int32))
    whole = forward_edges(plan, table.select(rows).renumbered(g.vertex_ids))
    return whole.select(stable_order(whole.ids))


def _by_part(parts: Array, rows: Array, nparts: int) -> list[Array]:
    parts, rows = distinct_pairs(parts, rows)
    return np.split(rows, np.searchsorted(parts, np.arange(1, nparts)))


def _edge_lists(table: EdgeTable) -> dict[str, list[Any]]:
    return {
        "edges": table.ids.tolist(),
        "edge_weights": table.columns["weights"].tolist(),
        "degrees": np.diff(table.offsets).tolist(),
        "pins": table.pins.tolist(),
    }
