"""METIS and hMETIS graphs, meshes and label files."""

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.graphs.read import graph_format
from engpar_mesh_adapters.files.parts.labels import is_label_file
from files.helpers import cell_rows, cell_values, saved, strip_cells, strip_su2
from support.mpi import allgather, rank_of, size_of

PATH = [([0, 1], 1), ([1, 2], 1)]
GRAPHS = {
    "plain.graph": ("% a path\n3 2\n2\n1 3\n2\n", [1, 1, 1], PATH),
    "windows.GRAPH": ("\ufeff3 2 \r\n 2\r\n% note\r\n1\t3\r\n2\r\n\r\n\r\n", [1, 1, 1], PATH),
    "spaced.graph": ("3 2\n\n2\n\n1 3\n\n2\n", [1, 1, 1], PATH),
    "isolated.graph": ("5 1\n3\n\n1", [1] * 5, [([0, 2], 1)]),
    "weights.graph": ("2 1 111 2\n9 1 2 2 7\n9 3 4 1 7\n", [[1, 2], [3, 4]], [([0, 1], 7)]),
    "plain.hgr": ("2 4\n3 1 2\n2 4\n", [1] * 4, [([2, 0, 1], 1), ([1, 3], 1)]),
    "weights.hgr": ("1 2 11\n5 2 1\n% vertices\n3\n4\n", [3, 4], [([1, 0], 5)]),
}


def saved_once(comm, folder, name, text):
    if rank_of(comm) == 0:
        saved(folder, name, text)
    allgather(comm, None)
    return folder / name


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_are_dealt_out_in_even_blocks(name, comm, shared_tmp):
    text, weights, edges = GRAPHS[name]
    g = em.read_graph(saved_once(comm, shared_tmp, name, text), comm=comm)
    assert em.check_validity(g)
    assert g.is_hypergraph == name.endswith("hgr")
    begin, end = (len(weights) * (rank_of(comm) + step) // size_of(comm) for step in (0, 1))
    assert g.owned_ids.tolist() == list(range(begin, end))
    assert g.vertex_weights.tolist() == weights[begin:end]
    held = g.edges[0]
    pins = [row.tolist() for row in np.split(held.pin_ids, held.offsets[1:])[:-1]]
    assert dict(zip(held.ids, zip(pins, held.weights, strict=True), strict=True)) == {
        number: edge for number, edge in enumerate(edges) if set(edge[0]) & set(range(begin, end))
    }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.graph", "3 2\n2\n1 3\n", "cut off"),
        ("a.graph", "3 2\n2\n1 3\n1\n", "vertices 1 and 3 is not listed at both"),
        ("a.graph", "2 1 1\n2 5\n1 6\n", "same weight"),
        ("a.graph", "2 1\n1\n2\n", "its own neighbour"),
        ("a.graph", "2 1\n1\n0\n", "neighbour 0 is not from 1 to 2"),
        ("a.graph", "2 1 7\n2\n1\n", "not a METIS graph format"),
        ("a.graph", "2 1 10\n-1 2\n1 1\n", "weight -1"),
        ("a.graph", "9000000000 1\n2\n1\n", "far more than a file of this size"),
        ("a.hgr", "1 900000000\n1 2\n", "far more than a file of this size"),
        ("a.hgr", "2 2\n1 2\n", "cut off"),
        ("a.hgr", "% nothing\n", "first line must be"),
        ("a.txt", "2 1\n2\n1\n", "ends in .graph"),
    ],
)
def test_a_bad_graph_is_refused_on_every_rank(name, text, cause, comm, shared_tmp):
    with pytest.raises(em.MeshFileError, match=f"{name}: .*{cause}"):
        em.read_graph(saved_once(comm, shared_tmp, name, text), comm=comm)


@pytest.mark.parametrize(
    ("rows", "types"),
    [
        (["1 2 3 4", "2 3 4 5"], ["tetra", "tetra"]),
        (["1 2 3 4", "2 5 6 3"], ["quad", "quad"]),
        (["1 2 3 4", "2 5 3", "3 5 6 7 8"], ["quad", "triangle", "polygon"]),
    ],
)
def test_a_metis_mesh_gets_its_types_from_how_its_cells_meet(rows, types, tmp_path):
    text = f"{len(rows)} 1\n" + "".join(f"{7 + at} {row}\n" for at, row in enumerate(rows))
    mesh = em.read_mesh(saved(tmp_path, "a.mesh", text))
    nodes = [[int(node) - 1 for node in row.split()] for row in rows]
    assert cell_rows(mesh) == list(zip(types, nodes, strict=True))
    assert cell_values(mesh, "metis:weights").tolist() == list(range(7, 7 + len(rows)))
    assert em.from_mesh(mesh).n_global == max(map(max, nodes)) + 1


@pytest.mark.parametrize("columns", [3, 300])
def test_cell_labels_follow_the_source_files_order(columns, tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(columns)))
    parts = [sum(nodes) for kind, nodes in cell_rows(mesh) if kind != "line"]
    em.write_parts(tmp_path / "a.part", parts, mesh, primary="cells")
    expected = "".join(f"{sum(nodes)}\n" for nodes in strip_cells(columns)[1])
    assert (tmp_path / "a.part").read_text() == expected
    assert em.read_parts(tmp_path / "a.part", mesh, primary="cells").tolist() == parts


@pytest.mark.parametrize(
    "text", ["2\n0\n1\n", "\ufeff 2 \r\n0\r\n\r\n1", "# parts\n2.0e+00\n0.0\n1.0\n"]
)
def test_label_files_as_they_are_saved(text, tmp_path):
    assert em.read_parts(saved(tmp_path, "a.txt", text)).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n1\n", "2 labels for 6 points; it is for another mesh"),
        ("0\n1\n0\n", "it suits the cells"),
        ("0\n1 1\n", "line 2 has 2 numbers"),
        ("0\n\n-1\n", "line 3 has -1"),
        ("0\n0.5\n", "must be whole"),
        ("part\n0\n", "line 1 of the file has 'part'"),
        ("", "empty"),
    ],
)
def test_bad_label_files(text, cause, tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(2)))
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_parts(saved(tmp_path, "a.txt", text), mesh)


def test_kinds_of_file_are_known_by_name(tmp_path):
    saved(tmp_path, "set_0.bgd", "")
    labels = ["a.TXT", "a.part", "a.graph.part.8", "a.parts", "a.mesh.epart.4", "a.npart.4"]
    graphs = ["a.graph", "a.HGR", "set", "set_0.bgd", "set.bgd"]
    paths = [tmp_path / name for name in [*labels, *graphs, "a.part.vtu", "a.mesh", "other"]]
    assert [path.name for path in paths if is_label_file(path)] == labels
    assert [path.name for path in paths if graph_format(path)] == graphs
