"""The formats that meshio reads, and telling formats apart."""

import sys

import h5py
import meshio
import netCDF4
import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import SAMPLES, cell_counts, cell_rows, cell_shapes, saved, summary

POINTS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1.5]])
SOLID = meshio.Mesh(POINTS, [("tetra", [[0, 1, 2, 3], [1, 2, 3, 4]])])
SURFACE = meshio.Mesh(POINTS, [("triangle", [[0, 1, 2], [1, 2, 3], [2, 3, 4]])])
TEXT = {"binary": False}
#: Formats that have counts or an ending, so that a cut shows.
CASES = [
    *((name, SOLID, {}) for name in ["a.avs", "a.mesh", "a.meshb", "a.bdf", "a.vol", "a.vol.gz"]),
    *((name, SOLID, {}) for name in ["a.post", "a.dat", "a.lb8.ugrid", "a.mdpa", "a.xml", "a.vtk"]),
    *((name, SOLID, {}) for name in ["a.exo", "a.med", "a.cgns", "a.h5m", "a.hmf", "a.ele"]),
    *((name, SURFACE, {}) for name in ["a.ply", "a.stl", "a.off", "a.wkt"]),
    ("a.msh", SOLID, {"file_format": "ansys", **TEXT}),
    ("a.inp", SOLID, {"file_format": "avsucd"}),
    ("a.vtk", SOLID, {"file_format": "vtk42", **TEXT}),
    ("a.xdmf", SOLID, {"data_format": "XML"}),
    ("a.ply", SURFACE, TEXT),
    ("a.stl", SURFACE, {"binary": True}),
]


@pytest.mark.parametrize(("name", "source", "options"), CASES, ids=[case[0] for case in CASES])
def test_a_whole_file_is_read_and_a_cut_one_loses_no_cell_silently(
    name, source, options, tmp_path, capfd
):
    path = tmp_path / name
    source.copy().write(path, **options)
    capfd.readouterr()
    assert cell_shapes(em.read_mesh(path)) == cell_shapes(source)
    data, refused = path.read_bytes(), 0
    if data.isascii() and b"\0" not in data:
        path.write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b" \r\n"))
        assert cell_shapes(em.read_mesh(path)) == cell_shapes(source)
    for length in np.linspace(1, len(data) - 3, 25, dtype=int):
        path.write_bytes(data[:length])
        try:
            assert cell_shapes(em.read_mesh(path)) == cell_shapes(source), length
        except em.MeshFileError:
            refused += 1
    assert refused > 10
    assert capfd.readouterr() == ("", "")


def saved_exodus(path, name, width):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for dimension, size in {"num_nodes": width, "num_dim": 3, "cells": 1}.items():
            file.createDimension(dimension, size)
        cells = file.createVariable("connect1", "i4", ("cells", "num_nodes"))
        cells.elem_type, cells[:] = name, np.arange(width) + 1
        file.createVariable("coord", "f8", ("num_dim", "num_nodes"))[:] = 1
    return path


@pytest.mark.parametrize(
    ("name", "cell_type", "nodes"),
    [
        ("TETRA4", "tetra", range(4)),
        ("TETRA", "tetra10", range(10)),
        ("pyramid5", "pyramid", range(5)),
        ("SHELL", "triangle", range(3)),
        ("EDGE4", "line4", range(4)),
        ("WEDGE15", "wedge15", [*range(9), 12, 13, 14, 9, 10, 11]),
    ],
)
def test_exodus_element_names(name, cell_type, nodes, tmp_path):
    mesh = em.read_mesh(saved_exodus(tmp_path / "a.e", name, len(nodes)))
    assert cell_rows(mesh) == [(cell_type, list(nodes))]


def test_a_cut_exodus_file_is_not_padded_with_zeros(tmp_path):
    data = saved_exodus(tmp_path / "a.e", "HEX8", 8).read_bytes()
    with pytest.raises(em.MeshFileError, match="cut off"):
        em.read_mesh(saved(tmp_path, "a.e", data[:-16]))


@pytest.mark.parametrize("version", ["vtk42", "vtk"])
@pytest.mark.parametrize(
    ("name", "dtype"), [("int", ">i4"), ("vtktypeint64", ">i8"), ("char", "i1")]
)
def test_legacy_vtk_data_types_as_vtk_names_them(version, name, dtype, tmp_path):
    SOLID.write(tmp_path / "a.vtk", version)
    data = f"CELL_DATA 2\nSCALARS part {name}\nLOOKUP_TABLE default\n".encode()
    data += np.array([3, 1], dtype).tobytes() + b"\n"
    mesh = em.read_mesh(saved(tmp_path, "b.vtk", (tmp_path / "a.vtk").read_bytes() + data))
    assert mesh.cell_data["part"][0].tolist() == [3, 1]


NASTRAN = "grid,1,,0.,0.,0.\ngrid,2,,1.,0.,0.\ngrid,3,,0.,1.,0.\nctria3,1,1,1,2,3\nenddata\n"
FLUENT = """(2 2)
(10 (0 1 3 0 2))
(12 (0 1 1 0))
(10 (1 1 3 1 2)(
0 0
1 0
0 1
))
(13 (2 1 3 3 2)(
1 2 1 0
2 3 1 0
3 1 1 0
))
"""
PERMAS = "$COOR\n1 0 0 0\n! a comment\n  2  1 0 0\n3 0 1 0\n"
TECPLOT_ZONE = "ZONE N=3, E=1, F=FEPOINT, ET=TRIANGLE\n0 0\n1 0\n0 1\n1 2 3\n"
VTK = "# vtk DataFile Version 3.0\nx\nASCII\nDATASET "
STRIP = "UNSTRUCTURED_GRID\nPOINTS 4 float\n" + "0 0 0\n" * 4 + "CELLS 3 7\nOFFSETS vtktypeint64\n"
STRIP += "0 3 7\nCONNECTIVITY vtktypeint64\n0 1 2 0 1 2 3\nCELL_TYPES 2\n5 6\n"


def test_permas_points_go_on_after_a_comment(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.post", PERMAS + "$ELEMENT TYPE=TRIA3\n1 1 2 3\n$FIN"))
    assert cell_shapes(mesh) == [("triangle", POINTS[:3].tolist())]


def test_flac3d_groups_name_the_right_zones(tmp_path):
    text = "".join(f"G {number} {x} {y} {z}\n" for number, (x, y, z) in enumerate(POINTS, 1))
    text += 'Z P5 1 1 2 3 4 5\nZ T4 2 1 2 3 4\nZ T4 3 2 3 4 5\nZGROUP "rock" SLOT 1\n 2\n'
    (members,) = em.read_mesh(saved(tmp_path, "a.f3grid", text)).cell_sets.values()
    assert [rows.tolist() for rows in members] == [[], [0]]


def test_moab_points_that_do_not_count_from_1_are_refused(tmp_path):
    SOLID.copy().write(tmp_path / "a.h5m")
    with h5py.File(tmp_path / "a.h5m", "r+") as file:
        file["tstt/nodes/coordinates"].attrs["start_id"] = 2
    with pytest.raises(em.MeshFileError, match="count from 1"):
        em.read_mesh(tmp_path / "a.h5m")


def test_nastran_follows_includes(tmp_path):
    deck = saved(tmp_path, "a.bdf", "INCLUDE 'more.bdf'\n" + NASTRAN)
    with pytest.raises(em.MeshFileError, match=r"more\.bdf: No such file"):
        em.read_mesh(deck)
    saved(tmp_path, "more.bdf", "CTRIA3,2,1,3,2,1\n")
    assert cell_counts(em.read_mesh(deck)) == {"triangle": 2}


def test_nastran_bulk_data_in_lower_case_with_shell_angles(tmp_path):
    fixed = "".join(f"{field:8}" for field in ["ctria3", "2", "1", "3", "2", "1", "45."])
    text = NASTRAN.replace("1,2,3\n", f"1,2,3,0.0,0.1\n{fixed}\n")
    mesh = em.read_mesh(saved(tmp_path, "a.bdf", text))
    assert cell_rows(mesh) == [("triangle", [0, 1, 2]), ("triangle", [2, 1, 0])]


def test_legacy_vtk_polygons_and_polyhedra_keep_their_data(tmp_path):
    faces = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]
    stream = " ".join(map(str, np.insert(faces, 0, 3, axis=1).ravel()))
    text = VTK + "UNSTRUCTURED_GRID\nPOINTS 5 float\n" + "0 0 0\n" * 5
    text += f"CELLS 2 24\n5 0 1 2 3 4\n17 4 {stream}\nCELL_TYPES 2\n7 42\n"
    text += "CELL_DATA 2\nSCALARS part int\nLOOKUP_TABLE default\n3 1\n"
    mesh = em.read_mesh(saved(tmp_path, "a.vtk", text))
    assert cell_rows(mesh) == [("polygon", [0, 1, 2, 3, 4]), ("polyhedron4", faces)]
    assert np.concatenate(mesh.cell_data["part"]).tolist() == [3, 1]


@pytest.mark.parametrize("version", ["3.0", "5.1"])
def test_legacy_vtk_structured_points(version, tmp_path):
    grid = "STRUCTURED_POINTS\nDIMENSIONS 3 2 2\nORIGIN 0 0 0\nSPACING 1 1 1\n"
    mesh = em.read_mesh(saved(tmp_path, "a.vtk", VTK.replace("3.0", version) + grid))
    assert (len(mesh.points), cell_counts(mesh)) == (12, {"hexahedron": 2})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.msh", FLUENT, "Fluent meshes list faces"),
        ("a.dat", 'VARIABLES = "X", "Y"\n' + TECPLOT_ZONE * 2, "only the first of its zones"),
        ("a.bdf", "CQUAD4* 1\n" + NASTRAN, "lacks some of its grid points"),
        ("a.bdf", "CORD2R,4\n" + NASTRAN.replace(",,", ",4,"), "system 4 are in a line"),
        ("a.post", PERMAS + "$ELEMENT TYPE=TRIMS6\n1 1 2 3 1 2 3\n$FIN", "wrong nodes"),
        ("a.post", PERMAS * 2 + "$FIN", r"only one \$COOR"),
        ("a.vtk", VTK.replace("3.0", "5.1") + STRIP, "cell type 6 with 4 points is not supported"),
        ("a.vtk", VTK + "UNSTRUCTURED_GRID\nPOINTS 9000000000 float\n", "claims more than"),
        ("a.vtk", VTK + "STRUCTURED_POINTS\nDIMENSIONS 9000 9000 9000\n", "too large a grid"),
        ("a.mesh", "MeshVersionFormatted 1\nDimension 2\nVertices\n9000000000\n", "cut off"),
        ("a.off", "OFF\n9000000000 1 0\n", "cut off"),
        ("a.mesh", "MFEM mesh v1.0\n", "MFEM meshes are not supported"),
        ("a.cgns", "ADF Database", "HDF5 or as ADF"),
        ("a.msh", "<html>Not found</html>", "no Gmsh, Fluent or Abaqus mesh"),
        ("a.su2", "$MeshFormat\n4.1 0 8\n", "header is that of gmsh format"),
        ("a.su2", "SOLVER= EULER\n", "not an SU2 mesh"),
        ("a.su2", "NDIME= 2".encode("utf-16"), "UTF-16"),
        ("a.vtu", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.vtu", '<VTKFile type="PolyData"><PolyData/></VTKFile>', "holds 'PolyData'"),
        ("a.obj", "v 0 0 0\n", "no cells"),
        ("a.graph", "2 1\n2\n1\n", "a graph, not a mesh"),
        ("a.xyz", "\x1b[2J", "no mesh format is known by the extension '.xyz'"),
    ],
)
def test_what_meshio_would_misread_is_refused(name, text, cause, tmp_path, capfd):
    with pytest.raises(em.MeshFileError, match=f"{name}: .*{cause}"):
        em.read_mesh(saved(tmp_path, name, text))
    assert capfd.readouterr() == ("", "")


def test_a_format_is_known_by_its_header_or_by_being_named(tmp_path):
    text, expected = (SAMPLES / "space.su2").read_text(), em.read_mesh(SAMPLES / "space.su2")
    assert summary(em.read_mesh(saved(tmp_path, "grid", text))) == summary(expected)
    named = em.read_mesh(saved(tmp_path, "a.vtu", text), file_format="su2")
    assert cell_counts(named) == cell_counts(expected)


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        (3, {}, "path must be"),
        (SAMPLES / "CPE4.inp", {"file_format": "foam"}, "file_format must be one of abaqus"),
        (SAMPLES / "CPE4.inp", {"zone": 1}, "only for SU2, CGNS and MED"),
        (SAMPLES / "space.su2", {"zone": "1"}, "zone must be an integer"),
    ],
)
def test_bad_arguments(path, options, cause):
    with pytest.raises(em.InputError, match=cause):
        em.read_mesh(path, **options)


def test_a_missing_package_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(em.MeshFileError, match=r'needs h5py; run: pip install "\.\[formats\]"'):
        em.read_mesh(saved(tmp_path, "a.med", "data"))
    with pytest.raises(em.MeshFileError, match="needs h5py"):
        em.write_mesh(tmp_path / "a.xdmf", SOLID)
