from itertools import permutations

import h5py
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.cells import topology
from files.formats.cgns.sids import SHAPES, sids_nodes
from files.helpers import cell_counts
from support.cgns import node, write_cgns
from support.meshes import hexahedra

#: The standard's codes for the complete elements of degree 2, 3 and 4.
CODES = {"triangle": (6, 26, 42), "quad": (9, 28, 44), "tetra": (11, 30, 47)}
CODES |= {"pyramid": (13, 33, 50), "wedge": (16, 36, 53), "hexahedron": (19, 39, 56)}


def one_element(folder, shape, degree):
    points = sids_nodes(shape, degree)
    sections = [(CODES[shape][degree - 2], [np.arange(len(points))])]
    path = write_cgns(folder / "a.cgns", points, sections)
    with h5py.File(path, "r+") as file:
        file["Base/ data"][0] = topology.dimension(shape)
    (block,) = em.read_mesh(path).cells
    return block.type, points[block.data[0]]


@pytest.mark.parametrize("shape", CODES)
def test_quadratic_nodes_lie_in_the_middle_of_meshios_edges(tmp_path, shape):
    kind, nodes = one_element(tmp_path, shape, 2)
    middles = nodes[np.array(topology.edges(kind, len(nodes)))].mean(axis=1)
    assert nodes[len(SHAPES[shape][0]) :][: len(middles)] == pytest.approx(middles)


@pytest.mark.parametrize("degree", [3, 4])
@pytest.mark.parametrize("shape", CODES)
def test_higher_orders_list_their_nodes_edge_by_edge(tmp_path, shape, degree):
    kind, nodes = one_element(tmp_path, shape, degree)
    corners, steps = nodes[: len(SHAPES[shape][0])], np.arange(1, degree)[:, None] / degree
    lines = [a + (b - a) * steps for a, b in permutations(corners, 2)]
    count = len(topology.edges(kind, len(nodes)))
    for run in nodes[len(corners) :][: count * (degree - 1)].reshape(count, -1, 3):
        assert any(np.allclose(run, line) for line in lines)


@pytest.fixture
def box(tmp_path):
    points, cells = hexahedra(3, 2, 2)
    path = write_cgns(tmp_path / "box.cgns", points, [(17, cells)])
    assert cell_counts(em.read_mesh(path)) == {"hexahedron": 2}
    return path


def test_a_tree_that_loops_is_refused(box):
    with h5py.File(box, "r+") as file:
        file["Base/Zone/Again"] = file["Base"]
    with pytest.raises(em.MeshFileError, match="the tree loops"):
        em.read_mesh(box)


def test_an_array_that_the_file_cannot_hold_is_refused(box):
    with h5py.File(box, "r+") as file:
        axis = file["Base/Zone/GridCoordinates/CoordinateX"]
        del axis[" data"]
        axis.create_dataset(" data", (10**12,), float, chunks=True)
    with pytest.raises(em.MeshFileError, match="more than the file holds"):
        em.read_mesh(box)


def test_a_structured_zone(box):
    with h5py.File(box, "r+") as file:
        del file["Base/Zone"]
        zone = node(file["Base"], "Block", "Zone_t", np.int32([[4, 3, 2], [3, 2, 1], [0, 0, 0]]))
        node(zone, "ZoneType", "ZoneType_t", "Structured")
        grid = node(zone, "GridCoordinates", "GridCoordinates_t")
        for axis, values in zip("ZYX", np.indices((2, 3, 4), float), strict=True):
            node(grid, f"Coordinate{axis}", "DataArray_t", values)
        inlet = node(node(zone, "ZoneBC", "ZoneBC_t"), "inlet", "BC_t", "BCInflow")
        node(inlet, "PointRange", "IndexRange_t", np.int32([[1, 1, 1], [1, 3, 2]]))
    mesh = em.read_mesh(box)
    corners = mesh.points[mesh.cells[0].data]
    assert np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]) == pytest.approx([1] * 6)
    faces = mesh.cells[1].data[mesh.cell_sets["inlet"][1]]
    assert mesh.points[faces, 0].tolist() == [[0] * 4] * 2
