"""Node orders, against the reference cells of Gmsh and VTK."""

import numpy as np
import pytest

from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.meshio_internals import meshio_to_gmsh_type
from engpar_mesh_adapters.files.building.high_order import vtk_columns
from engpar_mesh_adapters.files.building.lattices import lattice
from engpar_mesh_adapters.files.building.orientation import SOLIDS, mirrored, upright, volume_signs
from engpar_mesh_adapters.files.formats.gmsh.model import in_meshio_order
from engpar_mesh_adapters.model.blocks import Block
from engpar_mesh_adapters.model.mesh import LocalMesh
from support.consumers import gmsh_session

PRISM = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (0, 1))], float)


def reference_nodes(gmsh, code):
    _, dimension, _, count, nodes, _ = gmsh.model.mesh.getElementProperties(code)
    return np.pad(nodes.reshape(count, dimension), [(0, 0), (0, 3 - dimension)])


@pytest.mark.parametrize("order", [3, 4, 5, 6])
@pytest.mark.parametrize("shape", ["line", "triangle", "quad", "tetra", "wedge", "hexahedron"])
def test_gmshs_nodes_in_vtks_order(shape, order):
    corners, code = lattice(shape, 1) * order, meshio_to_gmsh_type[shape]
    dimension, tags = topology.dimension(shape), np.arange(len(corners)) + 1
    with gmsh_session() as gmsh:
        mesh = gmsh.model.mesh
        mesh.addNodes(dimension, gmsh.model.addDiscreteEntity(dimension), tags, corners.ravel())
        mesh.addElementsByType(1, code, [1], tags)
        mesh.setOrder(order)
        nodes = np.array([mesh.getNode(tag)[0] for tag in mesh.getElements()[2][0]])
    np.testing.assert_allclose(nodes[vtk_columns(shape, order)], lattice(shape, order), atol=1e-6)


@pytest.mark.parametrize("name", sorted({*SOLIDS, "triangle6", "quad9"} - {"wedge12"}))
def test_a_mirror_image_has_two_axes_exchanged(name):
    with gmsh_session() as gmsh:
        points = reference_nodes(gmsh, meshio_to_gmsh_type[name])
    block = Block(name, in_meshio_order(name, np.arange(len(points))[None]), np.arange(1))
    image = mirrored(block)
    np.testing.assert_allclose(points[image.nodes], points[block.nodes][..., [1, 0, 2]], atol=1e-9)
    is_solid = topology.dimension(name) == 3
    assert [volume_signs(points, one)[0] for one in (block, image)] == [is_solid, -1 * is_solid]


def test_the_mirror_image_of_a_lagrange_cell():
    points = lattice("wedge", 3)
    block = Block("VTK_LAGRANGE_WEDGE", np.arange(40)[None], np.arange(1))
    assert points[mirrored(block).nodes[0]].tolist() == points[:, [1, 0, 2]].tolist()


@pytest.mark.parametrize(
    ("height", "if_flat", "turned"),
    [(1e-7, ["wedge"], False), (-1e-7, [], True), (0, [], False), (0, ["wedge"], True)],
)
def test_most_cells_decide_for_all(height, if_flat, turned):
    nodes = np.array([[0, 1, 2, 3, 4, 5]] * 2 + [[3, 4, 5, 0, 1, 2]])
    mesh = LocalMesh(PRISM * [1, 1, height] + 100, [Block("wedge", nodes, np.arange(3))])
    found = upright(mesh, ["wedge"], if_flat).blocks[0].nodes
    assert found.tolist() == (nodes[:, [0, 2, 1, 3, 5, 4]] if turned else nodes).tolist()
