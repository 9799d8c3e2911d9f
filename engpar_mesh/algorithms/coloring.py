"""Colourings that all ranks agree on, for assembly without write conflicts.

Each rank colours its own vertices greedily. Where two ranks' choices clash, the vertex of lower
pseudo-random priority chooses again.
"""

from dataclasses import replace

import numpy as np

from engpar_mesh.graph.distribution import distribute
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.matrices import pin_matrix
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.table import EdgeTable, concatenate
from engpar_mesh.kernels.compiling import kernel
from engpar_mesh.kernels.types import I32, I64, U64, Bool
from engpar_mesh.parallel.arrays import Array, frozen, scramble


def color_vertices(g: Graph, edge_type: EdgeKey | None = None) -> Array:
    """A colour from 0 for each owned vertex and ghost. Collective.

    Vertices that share an edge of this type, or by default of any type, differ.
    """
    share = share_of(g, "color_vertices")
    with share.layout.comm.together() as agreed:
        keys = list(share.edges) if edge_type is None else [share.edges.key(edge_type)]
        agreed["edge_type"] = keys
    if not keys:
        return np.zeros(len(share.layout.ids), np.int32)
    tables = [replace(share.edges[key]._table, columns={}) for key in keys]
    return _color(share.layout, concatenate(tables))


def color_edges(g: Graph, edge_type: EdgeKey = 0) -> Array:
    """A colour from 0 for each held edge; edges that share a vertex differ. Collective."""
    share = share_of(g, "color_edges")
    layout, comm = share.layout, share.layout.comm
    with comm.together() as agreed:
        agreed["edge_type"] = share.edges.key(edge_type)
    edges = share.edges[edge_type]
    # In the dual graph the edges are the vertices, and each vertex joins those that meet at it.
    offsets, meeting = _edges_of_owned(layout, edges._table)
    dual = EdgeTable(None, layout.owned_ids, offsets, meeting, {})
    numbering = LocalIndices(comm, edges.ids[edges.owners == comm.rank], edges.ids, edges.owners)
    dual_layout, (dual,) = distribute(numbering, [dual])
    return dual_layout.registry.fetch(edges.ids, edges.owners)(_color(dual_layout, dual))


def _edges_of_owned(layout: Layout, table: EdgeTable) -> tuple[Array, Array]:
    by_vertex = pin_matrix(table, len(layout.ids)).tocsc()
    offsets = by_vertex.indptr[: layout.n_owned + 1]
    return offsets, by_vertex.indices[: offsets[-1]]


def _color(layout: Layout, table: EdgeTable) -> Array:
    starts, edges, offsets, pins = (
        frozen(array.astype(np.int32, copy=False))
        for array in (*_edges_of_owned(layout, table), table.offsets, table.pins)
    )
    priorities = scramble(layout.ids)
    colors = np.full(len(layout.ids), -1, np.int32)
    waiting = np.arange(layout.n_owned)
    while layout.comm.any(len(waiting)):
        taken_for = np.full(max(len(colors), colors.max(initial=0) + 1) + 1, -1)
        _choose(waiting, starts, edges, offsets, pins, colors, taken_for)
        layout.halo.update(colors)
        loses = np.zeros(len(waiting), bool)
        if len(layout.ghost_ids):
            _find_losers(waiting, starts, edges, offsets, pins, colors, priorities, loses)
        waiting = waiting[loses]
        colors[waiting] = -1
    return colors


@kernel
def _choose(
    waiting: I64,
    starts: I32,
    edges: I32,
    offsets: I32,
    pins: I32,
    colors: I32,
    taken_for: I64,
) -> None:
    for vertex in waiting:
        for edge in edges[starts[vertex] : starts[vertex + 1]]:
            for pin in pins[offsets[edge] : offsets[edge + 1]]:
                if colors[pin] >= 0:
                    taken_for[colors[pin]] = vertex
        color = 0
        while taken_for[color] == vertex:
            color += 1
        colors[vertex] = color


@kernel
def _find_losers(
    chosen: I64,
    starts: I32,
    edges: I32,
    offsets: I32,
    pins: I32,
    colors: I32,
    priorities: U64,
    loses: Bool,
) -> None:
    for at in range(len(chosen)):
        vertex = chosen[at]
        for edge in edges[starts[vertex] : starts[vertex + 1]]:
            for pin in pins[offsets[edge] : offsets[edge + 1]]:
                if colors[pin] == colors[vertex] and priorities[pin] > priorities[vertex]:
                    loses[at] = True
