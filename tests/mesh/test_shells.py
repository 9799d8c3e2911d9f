"""Meshes whose cells are of several dimensions."""

import warnings

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import SAMPLES
from mesh.test_periodic import edges_of
from support.meshes import WAYS, Soup, hexahedra, hold
from support.naive import whole_edges

WING = SAMPLES / "solid_and_shell.inp"


def bar(*others):
    """Three hexahedra in a row, on points 0 to 15, and four spare points."""
    points, cells = hexahedra(4, 2, 2)
    solids = [("hexahedron", nodes) for nodes in cells.tolist()]
    return Soup(np.concatenate([points, points[:4] - 1]), [*solids, *others])


def build(comm, soup, way, sides=(), **options):
    held = hold(np.random.default_rng(2), comm, soup, way)
    if held and "pieces" in way:
        options["point_ids"] = held[0]
        options["cell_ids"] = np.array([at for at in held[1] if at not in sides], int)
    return em.from_mesh(held and soup.piece(*held).pair, comm=comm, **options)


@pytest.mark.parametrize("way", WAYS)
def test_lines_and_surfaces_are_cells_unless_they_lie_on_another(comm, way):
    skin = [("quad", [0, 1, 3, 2]), ("triangle", [12, 13, 15]), ("line", [4, 5]), ("vertex", [19])]
    skin += [("quad", [4, 5, 7, 6]), ("line", [9, 11]), ("line", [16, 17])]
    soup = bar(*skin, ("quad", [0, 1, 17, 16]), ("line", [0, 15]), ("line", [18, 19]))
    with warnings.catch_warnings(action="error"):
        g = build(comm, soup, way, sides=range(3, 10))
    cells = [nodes for _, nodes in soup.cells[:3] + soup.cells[10:]]
    assert [pins for _, (pins, _) in sorted(whole_edges(comm, g.edges[0]).items())] == cells
    assert build(comm, soup, way, range(3, 13), cell_types="hexahedron").edges[0].n_global == 3


def test_every_element_is_a_cell_where_the_format_lists_boundaries_apart():
    path = SAMPLES / "solvers" / "solid_shell.exo"
    for cell_types, count in ((None, 108), ("all", 108), ("hexahedron", 72)):
        assert em.from_mesh(path, primary="cells", cell_types=cell_types).n_global == count
    sides = SAMPLES / "faults" / "side_sets.e"
    assert em.from_mesh(sides, primary="cells", cell_types="all").n_global == 4
    assert em.from_mesh(sides, primary="cells", cell_types="line").n_global == 5


def test_a_label_file_without_lines_for_the_shells_opens(tmp_path):
    mesh = meshio.Mesh(*bar(("quad", [12, 13, 17, 16]), ("line", [18, 19])).pair)
    (tmp_path / "old.part").write_text("4\n5\n6\n")
    assert em.read_parts(tmp_path / "old.part", mesh, primary="cells").tolist() == [4, 5, 6, 6, 0]
    (tmp_path / "other.part").write_text("4\n5\n")
    with pytest.raises(em.MeshFileError, match="2 labels for 5 cells"):
        em.read_parts(tmp_path / "other.part", mesh, primary="cells")


def test_a_weight_for_a_type_that_is_not_selected_is_pointed_out(comm):
    soup = bar(("quad", [0, 1, 3, 2]))
    with pytest.warns(UserWarning, match="weights name quad, but only hexahedron"):
        build(comm, soup, "on one rank", cell_weights={"quad": 2})
    with warnings.catch_warnings(action="error"):
        build(comm, soup, "on one rank", cell_weights={"tetra": 2})


@pytest.mark.parametrize("way", WAYS)
def test_a_selected_face_is_a_pin_of_the_face_that_it_lies_on(comm, way):
    shells = [("quad", [0, 1, 3, 2]), ("quad", [8, 10, 11, 9]), ("quad", [0, 1, 17, 16])]
    soup = bar(*shells, ("line", [16, 17]), ("line", [18, 19]))
    g = build(comm, soup, way, primary="cells", edge_types="faces", cell_types="all")
    assert em.check_validity(g)
    faces = edges_of(comm, g)
    assert sorted(faces) == list(range(16 + 11 + 4))
    joins = sorted(pins for pins in faces.values() if len(pins) > 1)
    assert joins == [[0, 1], [0, 3], [1, 2, 4], [3, 5], [5, 6]]


def test_faces_as_cells_are_one_piece():
    path = SAMPLES / "faces_as_cells.vtu"
    g = em.from_mesh(path, primary="cells", edge_types="faces", cell_types=["hexahedron", "quad"])
    assert em.evaluate(g).pieces.tolist() == [1]


def test_a_wing_of_shells_is_balanced_and_written(tmp_path):
    mesh, how = em.read_mesh(WING), {"primary": "cells"}
    parts = em.partition(em.from_mesh(mesh, **how), 4, priorities={"vertices": 1.02}).parts
    assert len(parts) == 224
    assert np.bincount(parts).max() <= 57
    em.write_parts(tmp_path / "wing.part", parts, mesh, **how)
    assert np.array_equal(em.read_parts(tmp_path / "wing.part", mesh, **how), parts)
    for name, write in {"wing.vtu": em.write_mesh, "wing.pvtu": em.split_mesh}.items():
        write(tmp_path / name, mesh, parts, **how)
        assert np.array_equal(
            np.concatenate(em.read_mesh(tmp_path / name).cell_data["part"]), parts
        )


@pytest.mark.parametrize(("name", "ours"), [("prism", "wedge"), ("HEX8", "hexahedron")])
def test_other_codes_names_suggest_ours(name, ours):
    with pytest.raises(em.InputError, match=f"did you mean '{ours}'"):
        em.from_mesh(bar().pair, cell_weights={name: 2})
