import meshio
import numpy as np
import pytest

import engpar_mesh as em
from compatibility.solids import rows_of
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.files.write import check_output
from engpar_mesh_adapters.model.conversion import as_local, to_meshio
from files.helpers import (
    SAMPLES,
    cell_counts,
    cell_rows,
    cell_shapes,
    cell_values,
    cube_and_polyhedron,
    saved,
    selected,
    set_sizes,
    snapshot,
    strip_cells,
    strip_su2,
)
from files.models import assert_keeps, cell_list, model, written
from support.mpi import rank_of

TRIANGLE = meshio.Mesh(np.eye(3), [("triangle", [[0, 1, 2]])])


def first_nodes(mesh):
    return np.concatenate([mesh.cells[index].data[:, 0] for index in selected(mesh)])


@pytest.mark.parametrize("suffix", ["vtu", "VTK", "xdmf", "msh", "med"])
@pytest.mark.parametrize("name", ["crlf_mixed.su2", "order2inc_v41b.msh", "disk_orphan_v41a.msh"])
def test_parts_and_data_come_back(name, suffix, tmp_path, capfd):
    mesh, path = em.read_mesh(SAMPLES / name), tmp_path / f"résultat.{suffix}"
    mesh.point_data["speed"] = mesh.points * 2
    em.write_mesh(path, mesh, np.arange(len(mesh.points)) % 5)
    back = em.read_mesh(path)
    assert cell_shapes(back) == cell_shapes(mesh)
    assert back.point_data["part"].tolist() == [point % 5 for point in range(len(mesh.points))]
    np.testing.assert_array_equal(back.point_data["speed"], mesh.points * 2)
    em.write_mesh(path, back, first_nodes(back) % 3, primary="cells")
    back = em.read_mesh(path)
    np.testing.assert_array_equal(cell_values(back, "part"), first_nodes(back) % 3)
    assert "part" not in back.point_data
    assert capfd.readouterr() == ("", "")


def test_meshio_reads_our_vtu_in_the_source_files_order(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(300)))
    em.write_mesh(tmp_path / "a.vtu", mesh, first_nodes(mesh) + 1, primary="cells")
    back, cells = meshio.read(tmp_path / "a.vtu"), strip_cells(300)[1]
    assert [nodes for _, nodes in cell_rows(back)] == [*cells, [0, 1]]
    # The marker's line lies on the first cell.
    assert np.concatenate(back.cell_data["part"]).tolist() == [*(c[0] + 1 for c in cells), 1]


@pytest.mark.parametrize("name", ["disk_twogroups_v22a.msh", "tags1e8_v41a.msh", "crlf_mixed.su2"])
def test_gmsh_output_keeps_groups_and_tags(name, tmp_path):
    mesh = em.read_mesh(SAMPLES / name)
    em.write_mesh(tmp_path / "a.msh", mesh, first_nodes(mesh) % 2, primary="cells")
    back = em.read_mesh(tmp_path / "a.msh")
    assert (set_sizes(back), cell_rows(back)) == (set_sizes(mesh), cell_rows(mesh))
    tags = mesh.point_data.get("gmsh:node_tags", np.arange(len(mesh.points)) + 1)
    np.testing.assert_array_equal(back.point_data["gmsh:node_tags"], tags)


def test_polyhedra_sets_and_odd_names_in_vtu(tmp_path):
    mesh, name = cube_and_polyhedron(), 'a "<b>" & é'
    mesh.cell_data[name] = [np.array([True]), np.array([False])]
    mesh.point_sets["top"] = np.array([8])
    em.write_mesh(tmp_path / "a.vtu", mesh, [1, 0], primary="cells")
    back = em.read_mesh(tmp_path / "a.vtu")
    assert cell_rows(back) == cell_rows(mesh)
    assert cell_values(back, name).tolist() == [1, 0]
    assert back.point_sets["top"].tolist() == [8]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.stl", "stl files cannot be written with parts"),
        ("a.su2", "su2 files cannot be written with parts"),
        ("a.xyz", "no format has this extension"),
        ("absent/a.vtu", "there is no folder"),
        ("folder.vtu", "is a folder"),
        ("x" * 300 + ".vtu", "too long"),
    ],
)
def test_a_bad_output_is_found_early(name, cause, tmp_path):
    (tmp_path / "folder.vtu").mkdir()
    with pytest.raises(em.MeshFileError, match=cause):
        check_output(tmp_path / name)
    with pytest.raises(em.MeshFileError, match=cause):
        em.write_mesh(tmp_path / name, TRIANGLE, [0, 0, 1])
    assert [path.name for path in tmp_path.iterdir()] == ["folder.vtu"]


def test_checking_a_good_output_leaves_nothing(tmp_path):
    for name in ["a.vtu", "a.XDMF", "a.msh", "a.txt", "a.part.4", "a.pvtu", "a.bgd"]:
        check_output(tmp_path / name)
    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize("suffix", ["xdmf", "msh"])
def test_a_mesh_that_a_format_cannot_hold_leaves_earlier_output(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    em.write_mesh(path, TRIANGLE, [0, 0, 1])
    before = snapshot(tmp_path)
    with pytest.raises(em.MeshFileError, match=r"write \.vtu instead"):
        em.write_mesh(path, cube_and_polyhedron(), [0, 1], primary="cells")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("suffix", "name", "values", "cause"),
    [
        ("msh", "id", np.array([0, 1, 2**53 + 1]), "integers above 2"),
        ("med", "id", np.array([0, 1, -(2**53) - 1]), "integers above 2"),
        ("msh", "modes", np.zeros((3, 82)), "1 to 81 components"),
        ("vtk", "x" * 256, np.zeros(3), "cannot hold the name"),
    ],
)
def test_data_that_a_format_cannot_hold_goes_in_the_one_named(
    suffix, name, values, cause, tmp_path
):
    mesh = meshio.Mesh(TRIANGLE.points, TRIANGLE.cells, point_data={name: values})
    with pytest.raises(em.MeshFileError, match=rf"{cause}.*write \.vtu instead"):
        em.write_mesh(tmp_path / f"a.{suffix}", mesh)
    assert snapshot(tmp_path) == {}
    em.write_mesh(tmp_path / "a.vtu", mesh)
    np.testing.assert_array_equal(em.read_mesh(tmp_path / "a.vtu").point_data[name], values)


@pytest.mark.parametrize("suffix", ["vtu", "vtk", "xdmf", "msh", "med"])
def test_field_data_that_is_no_number_is_refused(suffix, tmp_path):
    mesh = meshio.Mesh(TRIANGLE.points, TRIANGLE.cells, field_data={"title": "wing"})
    with pytest.raises(em.MeshFileError, match=r"'title' holds .* not real numbers"):
        em.write_mesh(tmp_path / f"a.{suffix}", mesh)


@pytest.mark.parametrize("kind", ["point_data", "point_sets"])
def test_an_exodus_copy_would_lose_what_was_added_to_the_mesh(kind, tmp_path):
    mesh = em.read_mesh(SAMPLES / "solvers/hybrid_sets.exo")
    getattr(mesh, kind)["mine"] = np.arange(len(mesh.points))
    with pytest.raises(em.MeshFileError, match=r"'mine' is not the mesh's.*write \.vtu"):
        em.write_mesh(tmp_path / "a.exo", mesh)


@pytest.mark.parametrize("side_sets", [False, True])
def test_an_exodus_copy_has_the_whole_model(side_sets, tmp_path):
    source = SAMPLES / "solvers/hybrid_sets.exo"
    written(as_local(em.read_mesh(source, side_sets=side_sets)), tmp_path / "a.exo")
    assert_keeps(*(load_mesh(path, side_sets=True) for path in (tmp_path / "a.exo", source)))


@pytest.mark.parametrize("name", ["unusual_types", "tangled"])
def test_a_checkpoint_holds_every_type_of_cell_as_it_is(name, comm, shared_tmp):
    mesh = model(name)
    em.distribute(
        to_meshio(mesh) if rank_of(comm) == 0 else None, comm=comm, primary="cells"
    ).write(shared_tmp / "a.pvtu")
    assert cell_list(load_mesh(shared_tmp / "a.pvtu")) == cell_list(mesh)
    dm, cells = em.distribute(shared_tmp / "a.pvtu", comm=comm), cell_list(mesh)
    rows = [dm.points.ids[row].tolist() for row in rows_of(dm, "cells")]
    assert list(zip(dm.cell_types, rows, strict=True)) == [cells[at] for at in dm.cells.ids]


@pytest.mark.parametrize(
    ("mesh", "options", "cause"),
    [
        (TRIANGLE, {"parts": [0, 1]}, "one entry per point: 3"),
        (TRIANGLE, {"parts": [0, 1], "primary": "cells"}, "one entry per cell: 1"),
        (TRIANGLE, {"parts": [0, 1, -1]}, "not -1"),
        (TRIANGLE, {"parts": [0], "primary": "faces"}, "primary must be"),
        (TRIANGLE, {"file_format": "stl"}, "file_format must be one of"),
        ("a.vtu", {}, "mesh must be a meshio.Mesh"),
        (meshio.Mesh(np.eye(3), [("triangle", [[0, 1, 3]])]), {}, "names point 3"),
    ],
)
def test_bad_arguments(mesh, options, cause, tmp_path):
    with pytest.raises(em.InputError, match=cause):
        em.write_mesh(tmp_path / "a.vtu", mesh, **options)


def test_a_link_and_a_mode_survive_rewriting(tmp_path):
    target = saved(tmp_path, "real.vtu", "old")
    target.chmod(0o640)
    (tmp_path / "link.vtu").symlink_to(target)
    em.write_mesh(tmp_path / "link.vtu", TRIANGLE)
    assert (tmp_path / "link.vtu").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert cell_counts(em.read_mesh(target)) == {"triangle": 1}
