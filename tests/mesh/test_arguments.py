"""The forms that `from_mesh` takes, and what it says of those that it cannot."""

import meshio
import numpy as np
import pytest
from meshio._common import num_nodes_per_cell
from meshio._vtk_common import vtk_to_meshio_type

import engpar_mesh as em
import make_meshes
from support import naive
from support.mpi import allgather, rank_of, size_of

POINTS = np.random.default_rng(0).random((8, 3))
TRIANGLES = POINTS[:4], {"triangle": [[0, 1, 2], [1, 2, 3]]}


def lists(g, edge_type=0):
    return naive.edge_lists(g.edges[edge_type])


def test_every_fixed_size_type_that_meshio_names():
    build = em.from_mesh
    names = set(num_nodes_per_cell) | set(vtk_to_meshio_type.values())
    names -= {"empty", "polygon", "polyhedron"}
    side_counts = set()
    for name in names:
        width = num_nodes_per_cell.get(name, 27)
        mesh = np.zeros((width, 3)), [(name, [np.arange(width)[::-1]])]
        g = build(mesh, cell_weights={name: 2}, edge_types=["cells", "edges", "faces"])
        assert lists(g) == {0: (list(range(width))[::-1], 2)}
        assert g.edges["cells"].cell_types.tolist() == [name]
        side_counts.add((g.edges["edges"].n_global, g.edges["faces"].n_global))
    flat, solid = (
        {(0, 0), (1, 2), (3, 3), (4, 4)},
        {(6, 4), (8, 5), (9, 5), (12, 6), (15, 7), (18, 8)},
    )
    assert side_counts == flat | solid


def test_polygons_of_mixed_sizes_keep_their_positions(comm):
    polygons = [[0, 1, 2, 3, 4], [4, 5, 6], [0, 4, 6, 7], [1, 2, 7]]
    mesh = POINTS, [("triangle", [[5, 6, 7]]), ("polygon", polygons)]
    g = em.from_mesh(mesh, comm=comm, cell_weights=[5, 6, 7, 8, 9])
    expected = {i: (pins, 5 + i) for i, pins in enumerate([[5, 6, 7], *polygons])}
    assert naive.whole_edges(comm, g.edges["cells"]) == expected


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_polyhedra_give_what_the_same_solids_give(comm, primary):
    mesh = make_meshes.box(2)
    polyhedra = [
        [[nodes[int(i)] for i in face] for face in naive.FACES[block.type]]
        for block in mesh.cells
        for nodes in block.data
    ]
    other = "cells" if primary == "points" else "points"
    options = {"comm": comm, "primary": primary, "edge_types": ["edges", "faces", other]}
    solids = em.from_mesh(mesh, **options)
    g = em.from_mesh((mesh.points, {"polyhedron": polyhedra}), **options)
    assert (lists(g, 0), lists(g, 1)) == (lists(solids, 0), lists(solids, 1))
    assert (g.incidence(other) != solids.incidence(other)).nnz == 0


def test_boundary_faces_are_not_cells_and_unused_points_stay(comm):
    cells = [("triangle", [[0, 1, 2]]), ("tetra", [[0, 1, 2, 3], [1, 2, 3, 4]])]
    mesh = meshio.Mesh(POINTS, cells, cell_data={"cost": [[9.0], [2.0, 3.5]]})
    for weights in ("cost", mesh.cell_data["cost"]):
        g = em.from_mesh(mesh, comm=comm, cell_weights=weights)
        assert naive.whole_edges(comm, g.edges[0]) == {0: ([0, 1, 2, 3], 2), 1: ([1, 2, 3, 4], 3.5)}
        assert g.n_global == 8
    g = em.from_mesh(mesh, comm=comm, cell_types=["triangle"], cell_weights="cost")
    assert naive.whole_edges(comm, g.edges[0]) == {0: ([0, 1, 2], 9)}


@pytest.mark.ranks(2)
def test_a_piece_with_only_boundary_faces_has_no_cells(comm):
    cells = {"triangle": [[0, 1, 2]]} if comm.rank else {"tetra": [[0, 1, 2, 3]]}
    g = em.from_mesh((POINTS[:4], cells), comm=comm, point_ids=[4, 5, 6, 7])
    assert g.edges["cells"].n_global == 1


def test_index_base(comm):
    mesh = POINTS[:4], {"triangle": np.array([[1, 2, 3], [2, 3, 4]], np.uint8)}
    g = em.from_mesh(mesh, [0] * 4, comm=comm, index_base=1)
    edges = {1: ([1, 2, 3], 1), 2: ([2, 3, 4], 1)}
    naive.assert_graph(g, comm, dict.fromkeys([1, 2, 3, 4], 0), [edges])
    g = em.from_mesh(mesh, comm=comm, index_base=1, point_ids=[0, 5, 6, 7], cell_ids=[0, 9])
    assert naive.whole_edges(comm, g.edges[0]) == {0: ([0, 5, 6], 1), 9: ([5, 6, 7], 1)}


def test_a_whole_mesh_is_dealt_out_evenly(comm):
    g = em.from_mesh(make_meshes.square(4) if rank_of(comm) == 0 else None, comm=comm)
    shares = allgather(comm, g.owned_ids.tolist())
    assert [point for share in shares for point in share] == list(range(25))
    assert np.ptp([len(share) for share in shares]) <= 1


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("in_pieces", [False, True])
def test_owners_from_the_other_kind_are_the_lowest_incident(comm, in_pieces):
    cells, parts = np.array([[0, 1, 2], [1, 2, 3]]), np.array([1.0, 0.0])
    held = [comm.rank % 2] if in_pieces else [0, 1]
    data = {"side": [1, 1, 1, 0, 1]}, {"part": [parts[held]]}
    mesh = meshio.Mesh(POINTS[:5], {"triangle": cells[held]}, *data)
    options = {"comm": comm, "point_ids": range(5) if in_pieces else None}
    by_points = em.from_mesh(mesh, "part", **options)
    by_cells = em.from_mesh(mesh, "side", primary="cells", **options)
    assert by_points.owned_ids.tolist() == [[1, 2, 3, 4], [0], []][comm.rank]
    assert by_cells.owned_ids.tolist() == [[1], [0], []][comm.rank]


def test_a_cell_that_one_rank_lists_twice_is_two_cells(comm):
    cells = [[0, 1, 2], [1, 2, 3], [2, 1, 0]][: 3 if rank_of(comm) == size_of(comm) - 1 else 1]
    g = em.from_mesh((POINTS[:4], {"triangle": cells}), comm=comm, point_ids=range(4))
    edges = naive.whole_edges(comm, g.edges[0])
    assert edges == {0: ([0, 1, 2], 1), 1: ([2, 1, 0], 1), 2: ([1, 2, 3], 1)}


def test_the_graph_keeps_none_of_the_callers_arrays():
    points, cells, weights = POINTS.copy(), np.array([[0, 1, 2]], np.int32), np.ones(1)
    g = em.from_mesh((points, {"triangle": cells}), cell_weights=weights)
    points[:], cells[:], weights[:] = 0, 0, 0
    assert (g.coords.tolist(), lists(g)) == (POINTS.tolist(), {0: ([0, 1, 2], 1)})


@pytest.mark.parametrize(
    ("change", "pattern"),
    [
        ({"cell_weights": {"traingle": 1}}, "cell_weights: 'traingle' .* did you mean 'triangle'"),
        ({"cell_weights": {"triangle": -1}}, "type triangle the weight -1"),
        ({"cell_weights": [1, 2, 3]}, "one entry per cell"),
        ({"point_weights": "mass"}, "no point data 'mass'"),
        ({"mesh": (POINTS[:3], TRIANGLES[1])}, "out of range: it names point 3"),
        ({"mesh": (POINTS[:3], {"triangle": [[1, 2, 3]]})}, "pass index_base=1"),
        ({"mesh": (POINTS[:4], {"triangle": [[0, 1, -1]]})}, "names point -1"),
        ({"mesh": (POINTS[:4], {"quad": [[0, 1, 2]]})}, "a row of 4 nodes"),
        ({"mesh": (POINTS[:4], {"triangle": [[0.5, 1, 2]]})}, "must hold integers"),
        ({"mesh": (POINTS[:4], {"polyhedron": [[0, 1, 2]]})}, "not nested properly"),
        ({"mesh": (POINTS[:4], {"tri": [[0, 1, 2]]})}, "'tri' is not a cell type"),
        ({"mesh": (POINTS[:4], [[0, 1, 2]])}, "cells must be a dict or a list of pairs"),
        ({"mesh": 3}, "mesh must be a meshio.Mesh"),
        ({"owners": [0, 0, 0, 9]}, "point 3 to rank 9, but the communicator"),
        ({"point_ids": [1, 1, 2, 3]}, "point id 1 is repeated"),
        ({"primary": "nodes"}, "primary must be"),
        ({"edge_types": ["face"]}, "edge_types takes .* 'face' is not a cell type"),
        ({"edge_types": ["points"]}, "with points primary"),
        ({"index_base": 2}, "index_base must be from 0 to 1"),
    ],
)
def test_bad_input_on_one_rank_raises_on_all(comm, change, pattern):
    given = {"mesh": TRIANGLES} | (change if rank_of(comm) == size_of(comm) - 1 else {})
    with pytest.raises(em.InputError, match=pattern):
        em.from_mesh(**given, comm=comm)


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize(
    ("everywhere", "change", "pattern"),
    [
        ({"point_ids": None}, {"mesh": (POINTS[4:], TRIANGLES[1])}, "mesh. Pass point_ids"),
        ({"point_ids": None}, {"cell_weights": [1, 2]}, "differ in their cell_weights"),
        ({}, {"point_ids": None}, "other ranks give point_ids"),
        ({}, {"cell_ids": [0, 1]}, "other ranks give cell_ids"),
        ({}, {"cell_weights": [1, 2]}, "copies of cells 1 disagree on their weights"),
        ({"cell_ids": [0, 1]}, {"cell_ids": [1, 0]}, "disagree on their pins"),
        ({"cell_ids": [0, 1]}, {"point_ids": range(4, 8)}, "id [01].* is repeated"),
        ({"owners": [0] * 4}, {"owners": [0, 1, 0, 0]}, "point 1 disagree on their owners"),
        ({}, {"mesh": (POINTS[4:], TRIANGLES[1])}, "coords.* point_ids are global"),
        ({"primary": "cells", "cell_ids": [0, 1]}, {"cell_ids": [1, 0]}, "on their points"),
        ({}, {"edge_types": ["faces"]}, "disagree on edge_types"),
    ],
)
def test_ranks_that_disagree(comm, everywhere, change, pattern):
    given = {"mesh": TRIANGLES, "point_ids": range(4)} | everywhere | (change if comm.rank else {})
    with pytest.raises(em.InputError, match=pattern):
        em.from_mesh(**given, comm=comm)


@pytest.mark.parametrize(
    ("name", "points", "cells"),
    [("mesh_NACA64A010_hybrid_inv.su2", 6532, 9313), ("box_hybrid_mesh.vtu", 3655, 9407)],
)
def test_real_meshes(comm, shared, name, points, cells):
    g = em.from_mesh(shared / "files" / "public" / name, comm=comm)
    assert em.check_validity(g)
    assert (g.n_global, g.edges["cells"].n_global) == (points, cells)
