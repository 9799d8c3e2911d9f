"""engpar_mesh.h: the caller's arrays, exchanged and migrated. Pointers arrive as addresses."""

from typing import Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.native.graphs import new_handle
from engpar_mesh_adapters.native.memory import choice, view
from engpar_mesh_adapters.native.session import VERTICES, Session, sessions

_DTYPES = ["f8", "f4", "i4", "i8", "u1"]


def _rows(address: int, name: str, count: int, data_type: int, width: int) -> Array:
    return view(address, choice(data_type, _DTYPES, "data_type"), name, count, width)


def _owned_or_held(share: Share, on: int) -> int:
    return share.layout.n_owned if on == VERTICES else len(share.edges[on])


def update_ghosts(graph: int, on: int, data_type: int, width: int, values: int) -> None:
    accumulate(graph, on, data_type, width, None, values)


def accumulate(
    graph: int, on: int, data_type: int, width: int, op: int | None, values: int
) -> None:
    halo = sessions[graph].graph._layout(None if on == VERTICES else on).halo
    try:
        rows = _rows(values, "values", halo.n_local, data_type, width)
        name = None if op is None else choice(op, ["sum", "min", "max"], "op")
    except InputError:
        halo.greet(b"refused")  # or the neighbours would wait for ever
        raise
    halo.start(rows, name).finish(rows)


def lookup(
    graph: int, on: int, data_type: int, width: int, values: int, n: int, ids: int, found: int
) -> None:
    g = sessions[graph].graph
    with sessions[graph].comm.together():
        rows = _rows(values, "values", _owned_or_held(g._require_finished(), on), data_type, width)
        wanted, result = view(ids, np.int64, "ids", n), _rows(found, "found", n, data_type, width)
    result[...] = g.lookup(wanted, rows, edge_type=None if on == VERTICES else on)


def migrate(graph: int, parts: int, moved: int) -> None:
    session = sessions[graph]
    with session.comm.together():
        ranks, handle = view(parts, np.int32, "parts", session.graph.n_owned), new_handle(moved)
    move = em.migrate(session.graph, ranks)
    goals: dict[str, Any] = {k: v for k, v in session.goals.items() if k not in ("fixed", "sizes")}
    handle[...] = sessions.add(Session(move.graph, goals, move))


def migrate_data(
    moved: int, on: int, data_type: int, width: int, old_values: int, new_values: int
) -> None:
    move = sessions[moved].arrival
    with sessions[moved].comm.together() as agreed:
        if move is None:
            raise InputError("em_migrate_data takes the graph that em_migrate made")
        agreed.update(data_type=data_type, width=width)
        before, after = (_owned_or_held(share, on) for share in move._shares)
        old = _rows(old_values, "old_values", before, data_type, width)
        new = _rows(new_values, "new_values", after, data_type, width)
    new[...] = move.vertex_data(old) if on == VERTICES else move.edge_data(on, old)
