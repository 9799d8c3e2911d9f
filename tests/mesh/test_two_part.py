"""The two-part example, with every list written out."""

import meshio
import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from support.meshes import Soup
from support.paths import MESHES

T, Q = 1.5, 2.5
PATH = MESHES / "two_part.vtu"
LISTS = [
    {
        "vertices": [0, 1, 2],
        "vertex weights": [1, 1, 1],
        "edges": [0, 1, 2, 3],
        "edge weights": [T, T, T, Q],
        "degrees": [3, 3, 3, 4],
        "pins": [0, 2, 1, 1, 2, 4, 1, 4, 3, 2, 5, 6, 4],
        "ghost vertices": [3, 4, 5, 6],
        "ghost owners": [1, 1, 1, 1],
    },
    {
        "vertices": [3, 4, 5, 6, 7],
        "vertex weights": [1, 1, 1, 1, 1],
        "edges": [1, 2, 3, 4, 5],
        "edge weights": [T, T, Q, T, T],
        "degrees": [3, 3, 4, 3, 3],
        "pins": [1, 2, 4, 1, 4, 3, 2, 5, 6, 4, 4, 6, 7, 3, 4, 7],
        "ghost vertices": [1, 2],
        "ghost owners": [0, 0],
    },
]


def assert_lists(g, rank):
    e = g.edges[0]
    arrays = [g.owned_ids, g.vertex_weights, e.ids, e.weights, e.degrees, e.pin_ids]
    arrays += [g.ghost_ids, g.ghost_owners]
    assert [array.tolist() for array in arrays] == list(LISTS[rank].values())
    assert e.ids[e.is_cut].tolist() == [1, 2, 3]
    assert (g.n_global, e.n_global) == (8, 6)
    assert em.check_validity(g)


@pytest.mark.ranks(2)
@pytest.mark.parametrize("ghosts", ["map", "lists", "looked up"])
def test_construction_calls(comm, ghosts):
    lists = LISTS[comm.rank]
    two_lists = lists["ghost vertices"], lists["ghost owners"]
    g = em.create_empty_graph(comm)
    g.construct_verts(True, lists["vertices"])
    number = g.construct_edges(
        lists["edges"], lists["degrees"], lists["pins"], lists["edge weights"]
    )
    forms = {"map": [dict(zip(*two_lists, strict=True))], "lists": two_lists, "looked up": []}
    g.construct_ghosts(*forms[ghosts])
    assert number == 0
    assert_lists(g, comm.rank)


@pytest.mark.ranks(2)
@pytest.mark.parametrize("way", ["path", "rank 0", "rank 1", "every rank", "pieces"])
def test_from_mesh(comm, way):
    mesh, options = meshio.read(PATH), {"owners": "part"}
    if way == "pieces":
        points, cells = [([4, 2, 1, 0], [1, 0]), ([1, 2, 3, 4, 5, 6, 7], [2, 3, 4, 5])][comm.rank]
        options = {
            "owners": mesh.point_data["part"][points],
            "point_ids": points,
            "cell_ids": cells,
        }
        mesh = Soup.of(mesh).piece(points, cells).pair
    elif way == "path":
        mesh = PATH
    elif way not in ("every rank", f"rank {comm.rank}"):
        mesh = None
    g = em.from_mesh(mesh, comm=comm, cell_weights={"triangle": T, "quad": Q}, **options)
    assert_lists(g, comm.rank)


def test_only_the_hypergraph_joins_opposite_corners_of_the_quad():
    g = em.from_mesh(PATH, edge_types=["cells", "edges"])
    assert len(g.edges["cells"].pins) == 19
    assert g.adjacency("cells")[4, 5] == 1
    assert g.adjacency("edges")[4, 5] == 0
    assert g.adjacency("edges")[4, 6] == 1


def test_the_file_is_what_the_script_makes():
    stored, made = meshio.read(PATH), make_meshes.two_part()
    assert Soup.of(stored).cells == Soup.of(made).cells
    np.testing.assert_array_equal(stored.points, made.points)
