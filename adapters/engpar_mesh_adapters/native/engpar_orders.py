"""cengpar.h: the local colouring, and the queue of cut edges. The calls are as in engpar.py."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

import engpar_mesh as em
from engpar_mesh.parallel.arrays import row_of_entries, rows_with, stable_order
from engpar_mesh_adapters.native.engpar_state import graphs
from engpar_mesh_adapters.native.memory import store, view


def color(_: int, handle: int, edge_type: int, of_edges: int, colors: int) -> None:
    """Colours count from 1, as Kokkos's do."""
    part = graphs[handle].part
    g = part.alone(edge_type)
    if of_edges:
        found = view(colors, np.int32, "colors", len(part.edges[edge_type].weights))
        found[...] = 1
        found[g.edges[0].ids] += em.color_edges(g)
    else:
        store(colors, np.int32, 1 + em.color_vertices(g))


def distance_queue(result: int, handle: int, edge_type: int, queue: int) -> None:
    """The cut edges, the farthest from a centre first. A centre is farthest from any cut edge."""
    edges = graphs[handle].part.of_type(edge_type)
    cut = rows_with(edges.table.offsets, edges.table.pins >= edges.n_owned)
    store(result, np.int64, len(cut))
    if not len(cut):
        return
    # The nodes are the edges and then the owned vertices, with a link for each pin.
    offsets, pins = edges.owned_pins
    n_edges, n_nodes = len(edges.weights), len(edges.weights) + edges.n_owned
    ends = row_of_entries(offsets), n_edges + pins
    links = csr_array((np.ones(len(pins)), ends), (n_nodes, n_nodes))
    depths = dijkstra(links, False, cut, unweighted=True, min_only=True)
    depths[:n_edges] = 0
    n_pieces, pieces = connected_components(links, directed=False)
    deepest = np.zeros(n_pieces)
    np.maximum.at(deepest, pieces, depths)
    centres = np.flatnonzero(depths == deepest[pieces])
    distances = dijkstra(links, False, centres, unweighted=True, min_only=True)[cut]
    store(queue, np.int32, cut[stable_order(-distances.astype(np.int64))])
