"""cengpar.h: partitioning arcs, which cuts vertices. The calls are as in engpar.py."""

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.table import forward_edges
from engpar_mesh.parallel.arguments import as_ranks
from engpar_mesh.parallel.arrays import Array, distinct, row_of_entries, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.native.engpar_part import EngparPart, Lists
from engpar_mesh_adapters.native.engpar_state import changing, current_comm, graphs
from engpar_mesh_adapters.native.memory import store, view

#: As in agi_types.h: the arcs from a vertex to its copies on other ranks.
_SPLIT_TYPE = 6


def partition_arcs(_: int, handle: int, nparts: int, parts: int) -> None:
    """Even shares of this rank's arcs, with few copies of vertices. Local."""
    _check_plain(part := graphs[handle].part)
    arcs, dual = part.of_type(0), em.create_empty_graph()
    offsets, pins = Lists.of_pairs(arcs.table.pins, row_of_entries(arcs.table.offsets), 0)
    vertices = np.flatnonzero(degrees := np.diff(offsets))
    dual.construct_verts(True, np.arange(len(arcs.weights)), arcs.weights)
    dual.construct_edges(vertices, degrees[vertices], pins)
    dual.construct_ghosts()
    store(parts, np.int32, em.partition(dual, nparts).parts)


def migrate_arcs(_: int, handle: int, ranks: int) -> None:
    """Send each arc to its rank, with a copy of both ends. A vertex with no arc stays."""
    comm = current_comm()
    with changing(handle) as graph:
        graph.widen(comm, graph.is_finished)
        with comm.together():
            _check_plain(old := graph.part)
            arcs = old.listed(0)
            given = view(ranks, np.int32, "ranks", len(arcs.ids))
            destinations = as_ranks(given, "the map", np.arange(len(given)), "edge", comm.size)
        arcs, vertices = forward_edges(Exchange(comm, destinations), arcs), graph.graph([])
        has_no_arc = Directory(comm, distinct(arcs.pins)).find(old.owned_ids) < 0
        ids = distinct(np.concatenate([arcs.pins, old.owned_ids[has_no_arc]]))
        coords = None if vertices.coords is None else vertices.lookup(ids, vertices.coords)
        part = EngparPart(comm.rank, False, ids, vertices.lookup(ids, old.owned_weights), coords)
        none = arcs.select(np.empty(0, np.int32))
        part = part.with_edges([arcs] + [none] * (_SPLIT_TYPE - 1))
        part.add_copies(*_copies(comm, ids))
        graph.start_cut(part, vertices.n_global)


def _check_plain(part: EngparPart) -> None:
    if part.is_hypergraph or len(part.edges) != 1:
        raise InputError("vertices can be cut only in a plain graph with one edge type")


def _copies(comm: Comm, ids: Array) -> tuple[Array, Array]:
    """The pairs of a position in `ids` and another rank that has that id."""
    directory = Directory(comm, ids)
    keys, plan = directory.key_of_arrival, directory.to_home
    holders = Lists.of_pairs(keys, plan.sources, len(directory.keys))
    offsets, ranks = plan.reverse_ragged(*take_rows(*holders, keys))
    return row_of_entries(offsets)[ranks != comm.rank], ranks[ranks != comm.rank]
