"""MED files. MEDCoupling 9.15 wrote `salome4.med` and `grids.med`."""

import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import engpar_mesh as em
from compatibility import solids
from engpar_mesh_adapters.model.conversion import as_local
from files.helpers import SAMPLES, cell_counts, cell_rows
from support.consumers import gmsh_session

SALOME, GRIDS = SAMPLES / "salome4.med", SAMPLES / "grids.med"
STATE = "ENS_MAA/solid/-0000000000000000001-0000000000000000001"


def read(path, **options):
    return as_local(em.read_mesh(path, **options))


def lists(sets):
    return {name: rows.tolist() for name, rows in sets.items()}


def edited(source, folder):
    return h5py.File(shutil.copy(source, folder / "a.med"), "r+")


def test_groups_are_sets_from_med_to_med(tmp_path):
    em.write_mesh(tmp_path / "a.med", em.read_mesh(SAMPLES / "faults/groups.med"))
    for path in (SAMPLES / "faults/groups.med", tmp_path / "a.med"):
        assert lists(read(path).cell_sets) == {"steel": [0, 1], "rubber": [2, 3]}


def test_polygons():
    mesh = em.read_mesh(SAMPLES / "faults/polygons.med")
    assert (len(mesh.points), cell_counts(mesh)) == (10, {"polygon": 1, "quad": 2})
    assert cell_rows(mesh)[0] == ("polygon", [0, 1, 2, 7, 6, 5])


def test_solids_groups_and_numbers():
    mesh = read(SALOME)
    assert [block.type for block in mesh.blocks] == ["polyhedron5", "polygon", "pyramid", "tetra"]
    assert lists(mesh.cell_sets) == {"middle": [1], "top": [2, 3], "côté": [3, 4]}
    assert lists(mesh.point_sets) == {"tips": [4, 5]}
    assert mesh.point_data["med:node_ids"].tolist() == [10, 20, 30, 40, 50, 60, 70]
    volumes = em.distribute(SALOME).geometry().volumes
    np.testing.assert_allclose(volumes, [1 / 3, 1 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize(("options", "factor"), [({}, 10), ({"step": 0}, 2), ({"step": -2}, 2)])
def test_fields_at_a_step_on_a_profile_and_at_each_cells_nodes(options, factor):
    mesh = read(SALOME, **options)
    assert_array_equal(mesh.point_data["shift"], factor * mesh.points)
    assert_array_equal(mesh.cell_data["load"], [np.nan] * 4 + [7])
    assert_array_equal(mesh.cell_data["stress"][3:], np.arange(16).reshape(2, 4, 2))


def test_several_meshes_lie_side_by_side_and_may_be_grids():
    mesh = read(GRIDS)
    assert lists(mesh.cell_sets) == {"wide": [1], "block": [0, 1], "curved": [2, 3]}
    assert_array_equal(mesh.cell_data["heat"], [np.nan, np.nan, 5, 6])
    for zone in (1, 2):
        one = em.read_mesh(GRIDS, zone=zone)
        corners = one.points[one.cells[0].data[1]] - 10 * (zone - 1)
        assert corners.tolist() == [[1, 0], [3, 0], [3, 1], [1, 1]]


@pytest.mark.parametrize(
    ("options", "cause"), [({"step": 2}, "step 2"), ({"zone": 2}, "no zone 2")]
)
def test_a_step_or_zone_that_is_not_there(options, cause):
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(SALOME, **options)


def test_a_file_from_gmsh_has_the_cells_and_groups_of_its_msh(tmp_path):
    with gmsh_session() as gmsh:
        gmsh.model.occ.addBox(0, 0, 0, 1, 1, 1)
        gmsh.model.occ.synchronize()
        gmsh.model.addPhysicalGroup(3, [1], name="steel")
        gmsh.model.addPhysicalGroup(3, [1], name="all")
        gmsh.model.addPhysicalGroup(2, [1, 2], name="ends")
        gmsh.option.setNumber("Mesh.SaveAll", 1)  # so that some families have no group
        gmsh.option.setNumber("Mesh.MeshSizeMin", 1)
        gmsh.model.mesh.generate(3)
        for name in ("a.med", "a.msh"):
            gmsh.write(str(tmp_path / name))

    def shapes(path):
        mesh = read(path)
        cells = {
            at: mesh.points[row].round(9).tolist()
            for one in mesh.blocks
            for at, row in zip(one.positions, one.nodes, strict=True)
        }
        sets = mesh.cell_sets | {"": list(cells)}
        return {name: sorted(cells[at] for at in rows) for name, rows in sets.items()}

    assert shapes(tmp_path / "a.med") == shapes(tmp_path / "a.msh")
    assert shapes(tmp_path / "a.med").keys() == {"", "steel", "all", "ends"}


@pytest.mark.parametrize("minor", [1, 3])
def test_version_2(minor, tmp_path):
    """Its families are inside the mesh, its steps inside the supports, and its names C strings."""

    def reals(values):  # before 2.2, the library stated the wrong byte order
        return np.ravel(values, "F").astype("<f8").view(">f8" if minor < 2 else "<f8")

    points = np.r_[np.zeros((1, 3)), np.eye(3)]
    with h5py.File(tmp_path / "a.med", "w") as file:
        file.create_group("INFOS_GENERALES").attrs.update(MAJ=2, MIN=minor)
        mesh = file.create_group("ENS_MAA/m")
        mesh.create_dataset("NOE/COO", data=reals(points)).attrs["NBR"] = 4
        mesh["MAI/TE4/NOD"], mesh["MAI/TE4/FAM"] = [1, 3, 2, 4], [-1]
        mesh["MAI/POE/NOD"] = [1, 3, 2, 1, 2, 4, 2, 3, 4, 3, 1, 4]
        mesh["MAI/POE/IFN"], mesh["MAI/POE/INN"] = [1, 4, 7, 10, 13], [1, 5]
        mesh["FAC/TR3/NOD"], mesh["FAC/TR3/FAM"] = [1, 3, 2], [-1]
        family = mesh.create_group("FAS/F" if minor < 2 else "FAS/ELEME/F")
        family.attrs["NUM"] = -1
        family["GRO/NOM"] = np.frombuffer(b"one\0\xf0\xd2".ljust(80) + b"two".ljust(81), "S1")
        family["GRO"].attrs["NBR"] = 2
        for step in (9, 10):
            group = file.create_group(f"CHA/heat/NOE/{step:20}{-1:20}")
            group.attrs.update(NDT=step, NOR=-1, MAI=np.bytes_("m"))
            group["CO" if minor < 2 else "m/CO"] = reals([step] * 4)
        file["CHA/heat"].attrs["NCO"] = 1
    mesh = em.read_mesh(tmp_path / "a.med")
    assert_array_equal(mesh.points, points)
    assert cell_rows(mesh) == [
        ("polyhedron4", [[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]),
        ("tetra", [0, 1, 2, 3]),
        ("triangle", [0, 2, 1]),
    ]
    assert lists(as_local(mesh).cell_sets) == {"one": [1, 2], "two": [1, 2]}
    assert mesh.point_data["heat"].tolist() == [10] * 4


def test_another_programs_change_to_the_points_voids_our_extras(tmp_path):
    em.write_mesh(tmp_path / "strip.med", solids.strip())
    assert "periodic_faces" in em.read_mesh(tmp_path / "strip.med").field_data
    with edited(tmp_path / "strip.med", tmp_path) as file:
        points = file[STATE.replace("solid", "mesh")]["NOE/COO"]
        points[...] = points[()][::-1]
    assert em.read_mesh(tmp_path / "a.med").field_data == {}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("MAI/TE4/NOD", [1, 2, 3], "do not make whole cells"),
        ("MAI/TE4/NOD", [1, 2, 3, 99] * 2, "point 98"),
        ("MAI/TE4/FAM", [0], "has 1 numbers, not 2"),
        ("MAI/POE/IFN", [1, 99], "IFN does not rise"),
        ("MAI/PO2/NOD", [1], "type 'PO2' are not supported"),
        ("MAI/HE8/DES", [1], "list their sides"),
        ("NOE/COO", h5py.ExternalLink(str(SALOME), f"{STATE}/NOE/COO"), "has no points"),
        ("/PROFILS/second/PFL", [3], "names a row that the mesh lacks"),
        ("/ENGPAR_MESH", np.frombuffer(b'{"version": 1', "u1"), "added to it is damaged"),
        ("/ENGPAR_MESH", np.frombuffer(b'{"version": 2}', "u1"), "a later version"),
    ],
)
def test_faults_are_named(name, value, cause, tmp_path):
    with edited(SALOME, tmp_path) as file:
        file[STATE].pop(name, None)
        file[STATE][name] = value
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(tmp_path / "a.med")


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    with edited(SAMPLES / "faults/groups.med", tmp_path) as file:
        name = np.frombuffer("Lager_ä".encode("latin-1").ljust(80), "i1")
        file["FAS/mesh/ELEME/FAM_-1_steel/GRO/NOM"][0] = name
    with pytest.raises(em.MeshFileError, match=r"Lager_.* is not UTF-8"):
        em.read_mesh(tmp_path / "a.med")


def test_the_limits(tmp_path):
    with edited(SALOME, tmp_path) as file:
        del file[f"{STATE}/MAI/TE4/NOD"]
        file.create_dataset(f"{STATE}/MAI/TE4/NOD", (10**12,), "i4", chunks=(1000,))
    with pytest.raises(em.MeshFileError, match="over 200 times its size"):
        em.read_mesh(tmp_path / "a.med")
    with edited(GRIDS, tmp_path) as file:
        nodes = file[STATE.replace("solid", "block")]["NOE"]
        for axis in ("IN1", "IN2"):
            del nodes[axis]
            nodes[axis] = np.arange(4000.0)
    with pytest.raises(em.MeshFileError, match="above the limit of 10,000,000"):
        em.read_mesh(tmp_path / "a.med")
