"""Sets, time steps, baffles and periodic maps."""

import h5py
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.model.mesh import Role
from files.sets import CUBE, area_vectors, listed
from support.cgns import node, write_cgns

POINTS = np.r_[CUBE, CUBE[4:] + np.array([0, 0, 1])]
CELLS = [range(8), range(4, 12)]
#: Elements 3 to 5: the floor, and the face between the cells from below and from above.
FACES = [[0, 3, 2, 1], [4, 5, 6, 7], [4, 7, 6, 5]]


@pytest.fixture
def tower(tmp_path):
    path = write_cgns(tmp_path / "a.cgns", POINTS, [(17, CELLS), (7, FACES)])
    with h5py.File(path, "r+") as file:
        file["Base/Zone/ data"][1] = len(CELLS)
    return path


def add_conditions(zone, kind):
    held = node(zone, "ZoneBC", "ZoneBC_t")
    for number, name in enumerate(["floor", "below", "above"], 3):
        condition = node(held, name, "BC_t", kind)
        node(condition, "GridLocation", "GridLocation_t", "FaceCenter")
        node(condition, "PointList", "IndexArray_t", np.int32([[number]]))


def add_solutions(zone, values):
    for name, value in values.items():
        solution = node(zone, name, "FlowSolution_t")
        node(solution, "GridLocation", "GridLocation_t", "CellCenter")
        node(solution, "Cost" if name == "Fixed" else "Density", "DataArray_t", np.full(2, value))


@pytest.mark.parametrize(("kind", "role"), [("BCWall", Role.BOUNDARY), ("BCGeneral", Role.SIDE)])
def test_two_walls_on_the_same_points_are_a_baffle(tower, kind, role):
    with h5py.File(tower, "r+") as file:
        add_conditions(file["Base/Zone"], kind)
    mesh = load_mesh(tower)
    assert mesh.roles.tolist() == [Role.CELL, Role.CELL, Role.SIDE, role, role]
    assert area_vectors(mesh, "below") + area_vectors(mesh, "above") == [[0, 0, 1], [0, 0, -1]]


def test_subregions(tower):
    with h5py.File(tower, "r+") as file:
        zone = file["Base/Zone"]
        add_conditions(zone, "BCInflow")
        node(node(zone, "probe", "ZoneSubRegion_t"), "BCRegionName", "Descriptor_t", "floor")
        upper = node(zone, "upper", "ZoneSubRegion_t")
        node(upper, "GridLocation", "GridLocation_t", "CellCenter")
        node(upper, "PointRange", "IndexRange_t", np.int32([[2], [2]]))
    assert listed(load_mesh(tower).cell_sets).items() > {"probe": [2], "upper": [1]}.items()


@pytest.mark.parametrize("order", ["CAB", ""], ids=["pointers", "in turn"])
def test_time_steps(tower, order):
    with h5py.File(tower, "r+") as file:
        zone = file["Base/Zone"]
        add_solutions(zone, {"Fixed": 7.0} | {k: 10.0 * n for n, k in enumerate(order or "ABC")})
        if order:
            iterative = node(zone, "ZoneIterativeData", "ZoneIterativeData_t")
            node(
                iterative, "FlowSolutionPointers", "DataArray_t", "".join(f"{k:32}" for k in order)
            )
    for options, density in (({}, 20), ({"step": 0}, 0), ({"step": -2}, 10)):
        data = load_mesh(tower, **options).cell_data
        assert (data["Density"][0], data["Cost"][0]) == (density, 7)
    with pytest.raises(em.MeshFileError, match="no step 3; its 3 time steps"):
        em.read_mesh(tower, step=3)


def test_a_periodic_connection_keeps_its_map(tower):
    with h5py.File(tower, "r+") as file:
        held = node(file["Base/Zone"], "ZoneGridConnectivity", "ZoneGridConnectivity_t")
        for name, ours, theirs, z in (("up", 1, 9, 2.0), ("down", 9, 1, -2.0)):
            link = node(held, name, "GridConnectivity_t", "Zone")
            node(link, "GridConnectivityType", "GridConnectivityType_t", "Abutting1to1")
            node(link, "PointList", "IndexArray_t", np.int32([range(ours, ours + 4)]).T)
            node(link, "PointListDonor", "IndexArray_t", np.int32([range(theirs, theirs + 4)]).T)
            motion = node(node(link, "P", "GridConnectivityProperty_t"), "Periodic", "Periodic_t")
            for key, last in (("RotationCenter", 0.0), ("RotationAngle", 0.0), ("Translation", z)):
                node(motion, key, "DataArray_t", [0, 0, last])
    periodic = load_mesh(tower).periodic
    assert periodic.pairs.tolist() == [[8, 0], [9, 1], [10, 2], [11, 3]]
    assert periodic.maps.tolist() == [np.c_[np.eye(3), [0, 0, 2]].tolist()]


def test_several_zones_are_sets(tower):
    with h5py.File(tower, "r+") as file:
        file["Base"].copy("Zone", "Solid")
    assert listed(load_mesh(tower).cell_sets).items() > {"Solid": [0, 1], "Zone": [5, 6]}.items()


def test_only_a_name_that_is_kept_must_be_utf8(tower):
    with h5py.File(tower, "r+") as file:
        add_conditions(file["Base/Zone"], "BCWall")
        node(file["Base"], "note", "Descriptor_t")
        file["Base"].move("note", b"Erkl\xe4rung")
    assert "floor" in load_mesh(tower).cell_sets
    with h5py.File(tower, "r+") as file:
        file["Base/Zone/ZoneBC"].move("floor", b"B\xf6den")
    with pytest.raises(em.MeshFileError, match=r"'B\\xf6den' is not UTF-8"):
        em.read_mesh(tower)
