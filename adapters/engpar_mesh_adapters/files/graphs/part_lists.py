"""What each part of a graph would hold if it were a rank."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engpar_mesh.graph.edges import EdgeSet
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.table import EdgeTable, forward_edges
from engpar_mesh.parallel.arrays import Array, distinct_pairs, row_of_entries, run_starts
from engpar_mesh.parallel.exchange import Exchange


@dataclass(frozen=True)
class PartLists:
    """Pins are global ids."""

    is_hypergraph: bool
    ids: Array
    weights: Array
    coords: Array | None
    edges: list[EdgeTable]
    ghost_ids: Array
    ghost_parts: Array


def lists_of_parts(
    g: Graph, labels: Array, n_parts: int, n_ranks: int, sort_by_id: bool, as_arcs: bool = False
) -> Iterator[tuple[int, PartLists]]:
    """This rank's parts, when they are dealt round to the first `n_ranks` ranks. Collective.

    Sorted lists do not depend on the ranks. Unsorted, each part must be its rank's own.
    """
    comm = g._comm

    def order(parts: Array, ids: Array) -> Array:
        """The arrivals by part, with each id once in a part."""
        if not sort_by_id:
            return np.arange(len(ids))
        rows = np.lexsort((ids, parts))
        return rows[run_starts(parts[rows]) | run_starts(ids[rows])]

    columns = {"part": labels, "ids": g.owned_ids, "weights": g.vertex_weights}
    if g.coords is not None and g.coords.shape[1]:
        columns["coords"] = g.coords[: g.n_owned]
    plan = Exchange(comm, labels % n_ranks)
    vertices = {name: plan.forward(values) for name, values in columns.items()}
    by_part, edges = order(vertices["part"], vertices["ids"]), []
    vertices = {name: values[by_part] for name, values in vertices.items()}
    # Each pin travels as a row of its id and its part.
    known = np.column_stack([g.vertex_ids, g.with_ghosts(labels)])
    for edge_set in g.edges.values():
        table = (_arcs if as_arcs else _per_part)(g, edge_set, labels).renumbered(known)
        table = forward_edges(Exchange(comm, table.columns["part"] % n_ranks), table)
        edges.append(table.select(order(table.columns["part"], table.ids)))

    def lists(part: int) -> PartLists:
        rows = slice(*vertices["part"].searchsorted([part, part + 1]))
        own = {name: values[rows] for name, values in vertices.items()}
        tables = [
            table.select(np.arange(*table.columns["part"].searchsorted([part, part + 1])))
            for table in edges
        ]
        pins = np.concatenate([np.empty((0, 2), np.int64), *(table.pins for table in tables)])
        foreign = pins[pins[:, 1] != part]
        ghosts = foreign[np.unique(foreign[:, 0], return_index=True)[1]]
        tables = [replace(table, pins=table.pins[:, 0]) for table in tables]
        return PartLists(
            g.is_hypergraph, own["ids"], own["weights"], own.get("coords"), tables, *ghosts.T
        )

    return (
        (part, lists(part)) for part in range(comm.rank, n_parts, n_ranks) if comm.rank < n_ranks
    )


def _per_part(g: Graph, edges: EdgeSet, labels: Array) -> EdgeTable:
    """A copy of each hyperedge for each part in which this rank owns one of its pins."""
    owned = edges.pins < g.n_owned
    rows, parts = distinct_pairs(row_of_entries(edges.offsets)[owned], labels[edges.pins[owned]])
    table = edges._table.select(rows)
    return replace(table, columns={"weights": table.columns["weights"], "part": parts})


def _arcs(g: Graph, edges: EdgeSet, labels: Array) -> EdgeTable:
    """The arcs that leave owned vertices. A reversed edge gets an id above all the others."""
    shift = int(g._comm.allreduce(edges.ids.max(initial=0), "max")) + 1
    sources = np.flatnonzero(edges.pins < g.n_owned)
    rows, is_reversed = np.divmod(sources, 2)
    return EdgeTable(
        None,
        edges.ids[rows] + shift * is_reversed,
        np.arange(len(rows) + 1, dtype=np.int32) * 2,
        np.column_stack([edges.pins[sources], edges.pins[sources ^ 1]]).ravel(),
        {"weights": edges.weights[rows], "part": labels[edges.pins[sources]]},
    )
