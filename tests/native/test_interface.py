"""The rest of our C interface, through ctypes, against the same calls in Python."""

import ctypes
import re

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.native.session import sessions
from mesh.test_periodic import edges_of
from support.meshes import random_graph
from support.mpi import rank_of, size_of

VERTICES, DOUBLE, INT64, MAX = -1, 0, 3, 2


@pytest.fixture
def call(prefix):
    library = ctypes.CDLL(prefix / "lib" / "libengpar_mesh.so")
    library.em_last_error.restype = ctypes.c_char_p

    def converted(value):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return {float: ctypes.c_double, str: str.encode}.get(type(value), lambda same: same)(value)

    def checked(name, *arguments):
        if status := getattr(library, f"em_{name}")(*map(converted, arguments)):
            raise RuntimeError(f"{status}: {library.em_last_error().decode()}")

    return checked


def both_graphs(call, comm):
    owners, (edges, _) = random_graph(5, size_of(comm))
    ids = np.array([vertex for vertex, owner in owners.items() if owner == rank_of(comm)], np.int64)
    held = {edge: entry for edge, entry in edges.items() if set(entry[0]) & set(ids)}
    weights = np.stack([np.ones(len(ids)), ids % 3 + 1.0], 1)
    lists = np.int64([*held]), np.int32([len(pins) for pins, _ in held.values()])
    lists += (np.int64([pin for pins, _ in held.values() for pin in pins]),)
    g, handle = em.create_empty_graph(comm), ctypes.c_void_p()
    g.construct_verts(True, ids, weights)
    g.construct_edges(*lists)
    g.construct_ghosts()
    call("create_empty_graph_f", -1 if comm is None else comm.py2f(), ctypes.byref(handle))
    call("construct_verts", handle, 1, len(ids), ids, 2, weights)
    call("construct_edges", handle, len(held), *lists, None, None)
    call("construct_ghosts", handle, 0, None, None)
    return g, handle


def test_goals_and_the_report(call, comm):
    (g, handle), value = both_graphs(call, comm), np.zeros(())
    targets, sizes = np.array([[2.0, 1], [1, 1], [1, 1], [1, 1]]), g.owned_ids % 5 + 1.0
    fixed, parts = np.int32(np.where(g.owned_ids % 11, -1, 3)), np.int32(g.owned_ids % 4)
    goals = {"priorities": {"vertices": [1.2, 1.5], 0: 2.0}, "targets": targets, "fixed": fixed}
    expected = em.balance(
        g, parts, (2, 2), sizes=sizes, migration_cost=3, seed=2, effort="fast", **goals
    )
    call("add_priority", handle, VERTICES, 2, np.array([1.2, 1.5]))
    call("add_priority", handle, 0, 1, np.array([2.0]))
    call("set_targets", handle, 4, 2, targets)
    call("set_fixed", handle, fixed)
    call("set_sizes", handle, sizes)
    call("set_text", handle, "effort", "fast")
    for name, number in {"node_size": 2.0, "migration_cost": 3.0, "seed": 2.0}.items():
        call("set_number", handle, name, number)
    call("balance", handle, 4, parts, None)
    assert (parts == expected.parts).all()
    for name, wanted in {
        "moved": expected.moved,
        "node_volume": expected.report.node_volume[0],
    }.items():
        call("get_measure", handle, name, 0, value)
        assert value == wanted
    loads, letters = np.zeros((4, 2)), ctypes.create_string_buffer(10)
    call("get_loads", handle, VERTICES, loads)
    call("get_report", handle, 10, letters)
    assert (loads.tolist(), letters.value) == (
        expected.report.loads["vertices"].tolist(),
        b"criterion",
    )
    call("clear_goals", handle)
    call("set_weights", handle, VERTICES, 1, sizes)
    call("evaluate", handle, 0, None)
    call("get_measure", handle, "imbalance", VERTICES, value)
    assert value == em.evaluate(g.with_weights({"vertices": sizes})).imbalance["vertices"]
    with pytest.raises(RuntimeError, match="1: the last call measured no moved"):
        call("get_measure", handle, "moved", 0, value)
    positions = np.zeros(g.n_owned, np.int64)
    call("nested_dissection", handle, 0, positions)
    assert (positions == em.nested_dissection(g.with_weights({"vertices": sizes})).positions).all()


def test_data(call, comm):
    (g, handle), moved = both_graphs(call, comm), ctypes.c_void_p()
    ours = np.full((len(g.vertex_ids), 2), rank_of(comm), np.int64)
    theirs = ours.copy()
    call("accumulate", handle, VERTICES, INT64, 2, MAX, ours)
    g.accumulate(theirs, "max")
    assert (ours == theirs).all()
    rows, found = np.zeros(len(ours), np.int32), np.zeros(len(ours), np.int64)
    call("local_index", handle, len(ours), g.vertex_ids, 1, rows)
    call("lookup", handle, VERTICES, INT64, 1, g.owned_ids, len(ours), g.vertex_ids, found)
    assert (rows.tolist(), found.tolist()) == (list(range(1, len(ours) + 1)), g.vertex_ids.tolist())
    parts = np.int32(g.owned_ids % size_of(comm))
    edges = em.migrate(g, parts).graph.edges[0]
    ids = np.zeros(len(edges), np.int64)
    call("migrate", handle, parts, ctypes.byref(moved))
    call("migrate_data", moved, 0, INT64, 1, g.edges[0].ids, ids)
    assert (ids == edges.ids).all()
    with pytest.raises(RuntimeError, match="data_type must be one of"):
        call("update_ghosts", handle, VERTICES, 9, 1, ours)
    with pytest.raises(RuntimeError, match="takes the graph that em_migrate made"):
        call("migrate_data", handle, 0, DOUBLE, 1, ids, ids)


def test_fortran_declares_what_c_does(prefix):
    header, module = (
        (prefix / "include" / f"engpar_mesh.{end}").read_text() for end in ("h", "f90")
    )
    calls = re.findall(r"(?m)^int (em_\w+?)(?:_f)?\(([^)]*)\);", header)
    assert len(calls) > 30
    for name, arguments in calls:
        declared = re.search(rf"function em_(?:c_)?{name[3:]}\(([^)]*)\)", module)[1]
        assert re.findall(r"\w+", declared) == re.findall(r"(\w+)(?:,|$)", arguments), name


def test_a_mesh_in_slices(call, comm):
    """A strip of quads and triangles, counted from 1, with all its points on the last rank."""
    cells = [[1, 2, 7, 6], [2, 3, 8], [2, 8, 7], [3, 4, 9, 8], [4, 5, 10, 9]]
    own = np.array_split(np.arange(5), size_of(comm))[rank_of(comm)]
    types, nodes = (
        np.int32([{3: 5, 4: 9}[len(cells[at])] for at in own]),
        np.int32([n for at in own for n in cells[at]]),
    )
    n_points, handle = 10 * (rank_of(comm) == size_of(comm) - 1), ctypes.c_void_p()
    ranks, cells_globally = -1 if comm is None else comm.py2f(), 1 + 256
    points = n_points, None, 0, None
    call(
        "from_mesh_f",
        ranks,
        cells_globally,
        1,
        *points,
        len(own),
        None,
        types,
        nodes,
        0,
        None,
        None,
        None,
        "faces",
        ctypes.byref(handle),
    )
    g = sessions[handle.value].graph
    assert g.owned_ids.tolist() == (own + 1).tolist()
    joins = sorted(pins for pins in edges_of(comm, g).values() if len(pins) > 1)
    assert joins == [[1, 3], [2, 3], [2, 4], [4, 5]]
    call("destroy_graph", ctypes.byref(handle))
