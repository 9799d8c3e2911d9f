"""Cells from their faces, and polyhedra as arrays."""

import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from engpar_mesh_adapters.cells.polyhedra import Polyhedra, rows_of_lists
from engpar_mesh_adapters.files.building.by_faces import cells_from_sides
from engpar_mesh_adapters.files.support.source import BadFile
from files.helpers import cell_rows, cube_and_polyhedron
from support.faces import sides_of, volume


def blocks_of(faces, left, right):
    return cells_from_sides(*rows_of_lists(faces), np.array(left), np.array(right, int))


def test_standard_cells_come_back_with_their_volumes():
    mesh = make_meshes.box(3)
    cells = [(block.type, nodes) for block in mesh.cells for nodes in block.data]
    cells = [cells[at] for at in np.random.default_rng(0).permutation(len(cells))]
    blocks = blocks_of(*sides_of(mesh.points, cells))
    assert {block.type for block in blocks} == {"tetra", "pyramid", "wedge", "hexahedron"}
    assert sum(map(len, blocks)) == len(cells)
    for block in blocks:
        for nodes, position in zip(block.nodes, block.positions, strict=True):
            name, given = cells[position]
            assert (block.type, sorted(nodes)) == (name, sorted(given))
            size = abs(volume(mesh.points, name, given))
            assert volume(mesh.points, name, nodes) == pytest.approx(size)


def test_six_quads_that_are_no_hexahedron():
    # Six lunes between the poles 0 and 1, each pair with a point on their common border.
    lunes = [[0, 2 + at, 1, 2 + (at + 1) % 6] for at in range(6)]
    (block,) = blocks_of(lunes, [0] * 5 + [-1], [-1] * 5 + [0])
    assert block.type == "polyhedron8"
    (faces,) = block.faces.on(block.nodes).to_lists()
    assert [face.tolist() for face in faces] == [*lunes[:5], lunes[5][::-1]]


@pytest.mark.parametrize(("left", "cause"), [([0, 0, 2, 2], "cell 1"), ([0, 0, 0, 10**9], "few")])
def test_cells_without_faces(left, cause):
    with pytest.raises(BadFile, match=cause):
        blocks_of([[0, 1, 2]] * 4, left, [])


def test_only_read_mesh_makes_lists(tmp_path, monkeypatch):
    em.write_mesh(tmp_path / "a.vtu", cube_and_polyhedron())
    mesh = em.read_mesh(tmp_path / "a.vtu")
    assert type(mesh.cells[1].data) is list
    assert cell_rows(mesh) == cell_rows(cube_and_polyhedron())
    monkeypatch.delattr(Polyhedra, "to_lists")
    g = em.from_mesh(tmp_path / "a.vtu", edge_types=["cells", "faces"])
    assert g.edges["cells"].pins[8:].tolist() == [4, 7, 6, 5, 8]
    assert g.edges["faces"].n_global == 10
