import meshio
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.parts import split
from engpar_mesh_adapters.files.read import read_share
from files.helpers import (
    SAMPLES,
    cell_rows,
    cell_values,
    cube_and_polyhedron,
    saved,
    selected,
    snapshot,
    strip_su2,
)
from support.mpi import allgather, rank_of, size_of


def mixed_mesh(primary, n_parts):
    """A mesh with boundary cells, its cells' nodes, and parts in slabs of uneven width."""
    mesh = em.read_mesh(SAMPLES / "mixed_saveall_v41a.msh")
    cells = [cell for index in selected(mesh) for cell in mesh.cells[index].data]
    along = mesh.points[:, 0] if primary == "points" else mesh.points[[c[0] for c in cells], 0]
    return mesh, cells, np.minimum((along / 2) ** 2 * n_parts, n_parts - 1).astype(int)


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize("primary", ["points", "cells"])
def test_pieces_have_their_owners_ids_and_ghost_layers(primary, layers, tmp_path):
    mesh, cells, parts = mixed_mesh(primary, 3)
    em.split_mesh(tmp_path / "out.pvtu", mesh, parts, primary=primary, layers=layers)
    owners = parts if primary == "cells" else np.array([parts[cell].min() for cell in cells])
    owned_points, owned_cells = [], []
    for part in range(3):
        held = set(np.flatnonzero(owners == part))
        reached = {node for cell in held for node in cells[cell]}
        reached = set(np.flatnonzero(parts == part)) if primary == "points" else reached
        for _ in range(layers):
            held = {number for number, cell in enumerate(cells) if reached & set(cell)}
            reached = {node for cell in held for node in cells[cell]}
        piece = meshio.read(tmp_path / "out" / f"out_{part}.vtu")
        ids, point_ids = cell_values(piece, "cell_ids"), piece.point_data["point_ids"]
        assert ids.tolist() == sorted(held)
        nodes = [point_ids[cell] for index in selected(piece) for cell in piece.cells[index].data]
        # meshio mirrors the prisms of every VTK file.
        nodes = [row[[0, 2, 1, 3, 5, 4]] if len(row) == 6 else row for row in nodes]
        np.testing.assert_equal(nodes, [cells[number] for number in ids])
        np.testing.assert_array_equal(piece.points, mesh.points[point_ids])
        np.testing.assert_array_equal(cell_values(piece, "part"), owners[ids])
        np.testing.assert_array_equal(cell_values(piece, "vtkGhostType"), owners[ids] != part)
        owned_points += point_ids[piece.point_data["vtkGhostType"] == 0].tolist()
        every = {name: np.concatenate(rows) for name, rows in piece.cell_data.items()}
        owned_cells += every["cell_ids"][every["vtkGhostType"] == 0].tolist()
    assert sorted(owned_points) == list(range(len(mesh.points)))
    assert sorted(owned_cells) == list(range(len(cell_rows(mesh))))


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize("spare_ranks", [0, 1])
def test_from_mesh_reads_a_set_back(primary, spare_ranks, comm, shared_tmp):
    mesh, _, parts = mixed_mesh(primary, max(size_of(comm) - spare_ranks, 1))
    if rank_of(comm) == 0:
        em.split_mesh(shared_tmp / "out.pvtu", mesh, parts, primary=primary)
    allgather(comm, None)
    g = em.from_mesh(shared_tmp / "out.pvtu", "part", comm=comm, primary=primary)
    direct = em.from_mesh(mesh, parts, comm=comm, primary=primary)
    assert g.owned_ids.tolist() == np.flatnonzero(parts == rank_of(comm)).tolist()
    for name in ("ids", "offsets", "pin_ids"):
        np.testing.assert_array_equal(getattr(g.edges[0], name), getattr(direct.edges[0], name))


def test_the_whole_set_is_the_mesh_even_with_empty_parts_and_odd_names(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(300)))
    parts, path = np.arange(len(mesh.points)) % 2 * 3, tmp_path / "r&d <é>.pvtu"
    em.split_mesh(path, mesh, parts)
    back = em.read_mesh(path)
    assert cell_rows(back) == cell_rows(mesh)
    np.testing.assert_array_equal(back.point_data["part"], parts)
    np.testing.assert_equal(back.cell_data["source_position"], mesh.cell_data["file_order"])
    assert len(read_share(path, 1, 4).points) == 0


def test_data_with_the_name_of_the_ids_is_kept(tmp_path):
    mesh = cube_and_polyhedron()
    mesh.point_data["point_ids"] = np.full(9, 5)
    em.split_mesh(tmp_path / "a.pvtu", mesh, [1, 0], primary="cells")
    data = em.read_mesh(tmp_path / "a.pvtu").point_data
    assert (data["point_ids"].tolist(), data["source_point_ids"].tolist()) == ([*range(9)], [5] * 9)


def test_polyhedra(tmp_path):
    em.split_mesh(tmp_path / "a.pvtu", cube_and_polyhedron(), [1, 0], primary="cells", layers=0)
    assert cell_rows(em.read_mesh(tmp_path / "a.pvtu")) == cell_rows(cube_and_polyhedron())


def test_a_new_set_replaces_the_old_one_whole_or_not_at_all(tmp_path, monkeypatch):
    mesh, _, parts = mixed_mesh("points", 4)
    em.split_mesh(tmp_path / "a.pvtu", mesh, parts)
    saved(tmp_path / "a", "notes.txt", "the user's")
    before = snapshot(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(split, "write_pvtu", full_disk)
        with pytest.raises(em.MeshFileError, match="No space left"):
            em.split_mesh(tmp_path / "a.pvtu", mesh, parts // 2)
    assert snapshot(tmp_path) == before
    em.split_mesh(tmp_path / "a.pvtu", mesh, parts // 2)
    assert sorted(p.name for p in (tmp_path / "a").iterdir()) == ["a_0.vtu", "a_1.vtu", "notes.txt"]


def test_refusals(tmp_path):
    mesh, parts = cube_and_polyhedron(), np.zeros(9, int)
    saved(tmp_path, "taken", "")
    with pytest.raises(em.MeshFileError, match=r"ends in \.pvtu"):
        em.split_mesh(tmp_path / "a.vtu", mesh, parts)
    with pytest.raises(em.MeshFileError, match="a file has that name"):
        em.split_mesh(tmp_path / "taken.pvtu", mesh, parts)
    with pytest.raises(em.InputError, match="layers must be from 0"):
        em.split_mesh(tmp_path / "a.pvtu", mesh, parts, layers=-1)
    with pytest.raises(em.InputError, match="parts must be from 0 to 99999"):
        em.split_mesh(tmp_path / "a.pvtu", mesh, parts + 10**6)
