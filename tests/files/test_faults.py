"""Files of kinds that are easy to misread, each with its right result."""

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.formats.vtk.arrays import Document
from files.helpers import SAMPLES, cell_counts, cell_rows
from files.via_meshio.test_guards import saved_exodus

FAULTS = SAMPLES / "faults"


@pytest.mark.parametrize(
    ("name", "n_points", "cells", "interior_faces"),
    [
        ("two_triangles.mdpa", 4, {"triangle": 2}, 1),
        ("any_order.mesh", 16, {"quad": 9}, 12),
        ("triangle6.mesh", 49, {"triangle6": 18}, 21),
        ("overlap.pvtu", 10, {"quad": 4}, 3),
        ("roundoff.pvtu", 10, {"quad": 4}, 3),
        ("cord2r_identity.bdf", 6, {"quad": 2}, 1),
        ("no_enddata.bdf", 6, {"quad": 2}, 1),
        ("b32r.inp", 3, {"line3": 1}, 0),
        ("short_node.inp", 4, {"tetra": 1}, 0),
        ("su2_order2.su2", 6, {"triangle6": 1}, 0),
        ("global_ids.vtk", 4, {"triangle": 2}, 1),
        ("no_version.xmf", 4, {"triangle": 2}, 1),
        ("quads.off", 4, {"quad": 1}, 0),
    ],
)
def test_counts(name, n_points, cells, interior_faces):
    mesh = em.read_mesh(FAULTS / name)
    assert (len(mesh.points), cell_counts(mesh)) == (n_points, cells)
    faces = em.from_mesh(mesh, primary="cells", edge_types="faces").edges["faces"]
    assert np.count_nonzero(faces.degrees == 2) == interior_faces


def test_kratos_conditions_are_the_boundary():
    mesh = em.read_mesh(FAULTS / "two_triangles.mdpa")
    assert [(block.type, len(block)) for block in mesh.cells] == [("triangle", 2), ("line", 4)]


def test_nastrans_default_coordinate_system():
    x = em.read_mesh(FAULTS / "grdset.bdf").points[:, 0]
    assert (x.min(), x.max()) == (10, 12)


@pytest.mark.parametrize("code", ["72", "79"], ids=["Lagrange", "Bezier"])
def test_high_order_hexahedra_are_written_with_the_version_of_their_node_order(tmp_path, code):
    source, copy = tmp_path / "source.vtu", tmp_path / "copy.vtu"
    text = (FAULTS / "lagrange_hex.vtu").read_text()
    before, _, after = text.rpartition("72")
    source.write_text(before + code + after)
    em.write_mesh(copy, em.read_mesh(source))
    assert cell_rows(em.read_mesh(copy)) == cell_rows(em.read_mesh(source))
    assert ("BEZIER" in em.read_mesh(copy).cells[0].type) == (code == "79")
    assert float(Document(copy, "UnstructuredGrid").version) >= 2.1


def test_a_set_named_by_its_folder(comm):
    g, parts = em.load_graph(f"{FAULTS}/folder_set/", comm)
    assert (g.n_global, g.edges[0].n_global, em.evaluate(g, parts).nparts) == (4, 3, 2)


def test_an_intact_fluent_file_is_not_called_damaged():
    with pytest.raises(em.MeshFileError, match="Fluent meshes list faces") as caught:
        em.read_mesh(FAULTS / "fluent_poly.msh")
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "line", "nodes"), [("GAPUNI", "1, 1, 2", [0, 1]), ("D", "1, 0, 1, 2", [0, 1])]
)
def test_gaps_and_network_elements(tmp_path, kind, line, nodes):
    path = tmp_path / "a.inp"
    path.write_text(f"*NODE\n1, 0, 0, 0\n2, 1, 0, 0\n*ELEMENT, TYPE={kind}\n{line}\n")
    assert [(name, sorted(row)) for name, row in cell_rows(em.read_mesh(path))] == [("line", nodes)]


@pytest.mark.parametrize(("name", "n_faces"), [("PYRAMID18", 5), ("WEDGE20", 5), ("WEDGE21", 5)])
def test_libmeshs_exodus_elements(tmp_path, name, n_faces):
    mesh = em.read_mesh(saved_exodus(tmp_path / "a.e", name, int(name[-2:])))
    assert mesh.cells[0].type == name.lower()
    assert em.from_mesh(mesh, edge_types="faces").edges["faces"].n_global == n_faces


def test_prism_suggests_wedge():
    with pytest.raises(em.InputError, match="did you mean 'wedge'"):
        em.from_mesh(FAULTS / "quads.off", cell_weights={"prism": 2})


def test_a_set_of_more_parts_than_ranks_says_how_to_read_it():
    with pytest.raises(em.InputError, match="leave out owners"):
        em.from_mesh(FAULTS / "overlap.pvtu", "part")
