"""An N-graph built with sets and loops, sharing no code with the package."""

from itertools import combinations

import numpy as np

import engpar_mesh as em
from support.mpi import allgather, rank_of

FACES = {
    "tetra": ["012", "013", "023", "123"],
    "pyramid": ["0123", "014", "124", "234", "034"],
    "wedge": ["012", "345", "0143", "1254", "0253"],
    "hexahedron": ["0123", "4567", "0154", "1265", "2376", "0374"],
    "triangle": ["012"],
    "quad": ["0123"],
    "polygon": ["01234"],
}


def sides_of(kind, nodes, which):
    """The "edges" or "faces" of one cell, as sets of points."""
    rings = [[nodes[int(i)] for i in face] for face in FACES[kind.rstrip("0123456789")]]
    if which == "faces" and len(rings) > 1:
        return {frozenset(ring) for ring in rings if len(set(ring)) > 2}
    pairs = {frozenset((ring[i - 1], ring[i])) for ring in rings for i in range(len(ring))}
    return {pair for pair in pairs if len(pair) == 2}


def share(rank, owners, edge_types, layers=1):
    """A rank's lists, from {vertex: owner} and a {edge id: (pins, weight)} for each edge type."""
    owned = sorted(vertex for vertex in owners if owners[vertex] == rank)
    reached = set(owned)
    for _ in range(layers):
        held = [
            {edge: data for edge, data in sorted(edges.items()) if reached & set(data[0])}
            for edges in edge_types
        ]
        reached |= {pin for edges in held for pins, _ in edges.values() for pin in pins}
    ghosts = sorted(reached - set(owned), key=lambda ghost: (owners[ghost], ghost))
    return owned, ghosts, held


def edge_lists(edges):
    """An EdgeSet as {edge id: (pins, weight)}, in its own order."""
    pins, offsets = edges.pin_ids.tolist(), edges.offsets.tolist()
    rows = zip(edges.ids.tolist(), offsets, offsets[1:], edges.weights.tolist(), strict=False)
    return {edge: (pins[begin:end], weight) for edge, begin, end, weight in rows}


def whole_edges(comm, edges):
    """All ranks' edges of one type as {edge id: (pins, weight)}."""
    return {
        edge: data for held in allgather(comm, edge_lists(edges)) for edge, data in held.items()
    }


def assert_graph(g, comm, owners, edge_types, layers=1):
    """The graph is valid, and has exactly the lists that the naive builder gives."""
    assert em.check_validity(g)
    owned, ghosts, held = share(rank_of(comm), owners, edge_types, layers)
    assert g.vertex_ids.tolist() == owned + ghosts
    assert g.ghost_owners.tolist() == [owners[ghost] for ghost in ghosts]
    assert (g.n_owned, g.n_ghosts, g.n_global) == (len(owned), len(ghosts), len(owners))
    for edges, expected, whole in zip(g.edges.values(), held, edge_types, strict=True):
        assert edge_lists(edges) == expected
        assert len(edges.ids) == len(expected)
        assert layers > 1 or edges.ids.tolist() == list(expected)
        assert edges.n_global == len(whole)
        ranks = [{owners[pin] for pin in whole[edge][0]} for edge in edges.ids.tolist()]
        assert edges.is_cut.tolist() == [len(some) > 1 for some in ranks]
        assert all(owner in some for owner, some in zip(edges.owners, ranks, strict=True))


def adjacent_pairs(edges):
    return {pair for pins, _ in edges.values() for pair in combinations(sorted(set(pins)), 2)}


def construct(comm, owners, edge_types, is_hypergraph=True):
    """The naive share, through the construction calls."""
    owned, ghosts, held = share(rank_of(comm), owners, edge_types)
    g = em.create_empty_graph(comm)
    g.construct_verts(is_hypergraph, owned)
    for edges in held:
        pins = [pins for pins, _ in edges.values()]
        flat = np.array([pin for some in pins for pin in some], np.int64)
        g.construct_edges(list(edges), list(map(len, pins)), flat, [w for _, w in edges.values()])
    g.construct_ghosts({ghost: owners[ghost] for ghost in ghosts})
    return g
