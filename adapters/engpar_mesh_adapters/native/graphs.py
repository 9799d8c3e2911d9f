"""engpar_mesh.h: building a graph, and reading it back. Pointers arrive as addresses."""

import numpy as np

import engpar_mesh as em
from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import Array, offsets_of, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.native.host import fortran_comm
from engpar_mesh_adapters.native.memory import choice, optional, store, text, view
from engpar_mesh_adapters.native.session import VERTICES, Session, sessions

_GLOBAL_CONNECTIVITY = 256
#: By VTK's number, meshio's name and the number of nodes.
_CELL_TYPES = {
    3: ("line", 2), 5: ("triangle", 3), 9: ("quad", 4), 10: ("tetra", 4), 12: ("hexahedron", 8),
    13: ("wedge", 6), 14: ("pyramid", 5), 21: ("line3", 3), 22: ("triangle6", 6), 23: ("quad8", 8),
    24: ("tetra10", 10), 25: ("hexahedron20", 20), 26: ("wedge15", 15), 27: ("pyramid13", 13),
    28: ("quad9", 9), 29: ("hexahedron27", 27), 32: ("wedge18", 18),
}  # fmt: skip


def from_mesh(
    comm: int, primary: int, index_base: int,
    n_points: int, point_ids: int, n_coords: int, coords: int,
    n_cells: int, cell_ids: int, cell_types: int, nodes: int,
    n_weighted_types: int, weighted_types: int, type_weights: int,
    owners: int, edge_types: int, graph: int,
) -> None:  # fmt: skip
    ranks = fortran_comm(comm)
    with Comm.of(ranks).together():
        handle = new_handle(graph)
        is_slice = primary in (_GLOBAL_CONNECTIVITY, _GLOBAL_CONNECTIVITY + 1)
        on_cells = choice(primary - _GLOBAL_CONNECTIVITY * is_slice, [False, True], "primary")
        places = view(coords, float, "coords", n_points, n_coords if coords else 0)
        blocks, order = _blocks(view(cell_types, np.int32, "cell_types", n_cells), nodes)
        ids = optional(cell_ids, np.int64, "cell_ids", n_cells)
        given = optional(owners, np.int32, "owners", n_cells if on_cells else n_points)
        types = _known(view(weighted_types, np.int32, "weighted_types", n_weighted_types))
        weights = view(type_weights, float, "type_weights", n_weighted_types)
        names = text(edge_types, "edge_types").replace(",", " ").split() if edge_types else []
    first = Comm.of(ranks).span(n_cells)[0] if is_slice else 0
    if ids is None and (is_slice or not point_ids):
        ids = np.arange(n_cells) + first + index_base
    g = em.from_mesh(
        (places, blocks),
        given[order] if on_cells and given is not None else given,
        comm=ranks,
        primary="cells" if on_cells else "points",
        edge_types=names or None,
        cell_weights={_CELL_TYPES[code][0]: w for code, w in zip(types, weights, strict=True)},
        cell_types="all",
        point_ids=optional(point_ids, np.int64, "point_ids", n_points),
        cell_ids=None if ids is None else ids[order],
        index_base=index_base,
        connectivity="global" if is_slice else "local",
    )
    handle[...] = sessions.add(Session(g))


def _blocks(codes: Array, nodes: int) -> tuple[list[tuple[str, Array]], Array]:
    """The cells type by type, and where each was in the caller's order."""
    rows = {code: np.flatnonzero(codes == code) for code in _known(np.unique(codes))}
    widths = np.zeros(len(codes), np.int32)
    for code, at in rows.items():
        widths[at] = _CELL_TYPES[code][1]
    offsets = offsets_of(widths)
    listed = view(nodes, np.int32, "nodes", offsets[-1])
    blocks = [
        (_CELL_TYPES[code][0], take_rows(offsets, listed, at)[1].reshape(len(at), -1))
        for code, at in rows.items()
    ]
    return blocks, np.concatenate([np.empty(0, np.intp), *rows.values()])


def _known(codes: Array) -> list[int]:
    if unknown := [code for code in codes.tolist() if code not in _CELL_TYPES]:
        raise InputError(f"{listing(unknown)} is no cell type; use constants such as EM_TRIANGLE")
    return list(map(int, codes))


def new_handle(address: int) -> Array:
    """Where a new graph's handle goes. It is NULL unless the call succeeds."""
    handle = view(address, np.uintp, "the place for the graph")
    handle[...] = 0
    return handle


def create_empty_graph(comm: int, graph: int) -> None:
    g = em.create_empty_graph(fortran_comm(comm))
    with g._comm.together():
        handle = new_handle(graph)
    handle[...] = sessions.add(Session(g))


def construct_verts(
    graph: int, is_hypergraph: int, n: int, ids: int, n_weights: int, weights: int
) -> None:
    with sessions[graph].comm.together():
        lists = view(ids, np.int64, "ids", n), _columns(weights, n, n_weights)
    sessions[graph].graph.construct_verts(bool(is_hypergraph), *lists)


def _columns(weights: int, n: int, n_weights: int) -> Array | None:
    return optional(weights, float, "weights", *([n] if n_weights == 1 else [n, n_weights]))


def construct_edges(
    graph: int, n: int, ids: int, degrees: int, pins: int, weights: int, edge_type: int
) -> None:
    with sessions[graph].comm.together():
        lists = edge_lists(n, ids, degrees, pins, weights)
    store(edge_type, np.intc, sessions[graph].graph.construct_edges(*lists))


def edge_lists(
    n: int, ids: int, degrees: int, pins: int, weights: int, n_pins: int = -1
) -> tuple[Array, Array, Array, Array | None]:
    """The arguments of `construct_edges`. By default the degrees say how many pins there are."""
    lengths = view(degrees, np.int32, "degrees", n)
    if lengths.min(initial=0) < 0:
        raise InputError(f"edge {lengths.argmin()} (from 0) has the degree {lengths.min()}")
    listed = view(pins, np.int64, "pins", int(offsets_of(lengths)[-1]) if n_pins < 0 else n_pins)
    return view(ids, np.int64, "ids", n), lengths, listed, optional(weights, float, "weights", n)


def construct_ghosts(graph: int, n: int, ids: int, owners: int) -> None:
    with sessions[graph].comm.together():
        lists = [view(ids, np.int64, "ids", n), view(owners, np.int32, "owners", n)] if ids else []
    sessions[graph].graph.construct_ghosts(*lists)


def check_validity(graph: int) -> None:
    em.check_validity(sessions[graph].graph)


def set_weights(graph: int, criterion: int, n_weights: int, weights: int) -> None:
    session, g = sessions[graph], sessions[graph].graph
    with session.comm.together():
        count = g.n_owned if criterion == VERTICES else len(g.edges[criterion])
        given = _columns(weights, count, n_weights)
    session.graph = g.with_weights(
        {session.key(criterion): np.ones(count) if given is None else given}
    )


def destroy_graph(graph: int) -> None:
    handle = view(graph, np.uintp, "the graph's address")
    if handle:
        sessions.pop(int(handle))
    handle[...] = 0


def count_vertices(
    graph: int, n_owned: int, n_ghosts: int, n_global: int, n_edge_types: int
) -> None:
    g = sessions[graph].graph
    store(n_owned, np.intc, g.n_owned)
    store(n_ghosts, np.intc, g.n_ghosts)
    store(n_global, np.int64, g.n_global)
    store(n_edge_types, np.intc, len(g.edges))


def count_edges(graph: int, edge_type: int, n_edges: int, n_pins: int, n_global: int) -> None:
    edges = sessions[graph].graph.edges[edge_type]
    store(n_edges, np.intc, len(edges))
    store(n_pins, np.intc, len(edges.pins))
    store(n_global, np.int64, edges.n_global)


def get_vertices(graph: int, ids: int, weights: int) -> None:
    store(ids, np.int64, sessions[graph].graph.owned_ids)
    store(weights, float, sessions[graph].graph.vertex_weights)


def get_ghosts(graph: int, ids: int, owners: int) -> None:
    store(ids, np.int64, sessions[graph].graph.ghost_ids)
    store(owners, np.int32, sessions[graph].graph.ghost_owners)


def get_edges(
    graph: int, edge_type: int, ids: int, degrees: int, pins: int, weights: int, owners: int
) -> None:
    edges = sessions[graph].graph.edges[edge_type]
    store(ids, np.int64, edges.ids)
    store(degrees, np.int32, edges.degrees)
    store(pins, np.int64, edges.pin_ids)
    store(weights, float, edges.weights)
    store(owners, np.int32, edges.owners)


def local_index(graph: int, n: int, ids: int, index_base: int, rows: int) -> None:
    found = sessions[graph].graph.local_index(view(ids, np.int64, "ids", n))
    store(
        rows, np.int32, np.where(found < 0, -1, found + as_integer(index_base, "index_base", 0, 1))
    )
