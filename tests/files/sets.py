"""What the tests of named sets ask of a mesh that `load_mesh` gives."""

import numpy as np

CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)


def listed(sets):
    return {name: members.tolist() for name, members in sets.items()}


def nodes_of(mesh, name):
    """The nodes of each member of a cell set."""
    rows = {
        at: row
        for block in mesh.blocks
        for at, row in zip(block.positions.tolist(), block.nodes.tolist(), strict=True)
    }
    return [rows[at] for at in mesh.cell_sets[name]]


def area_vectors(mesh, name):
    """For a set of linear faces, the area times the normal of each, with the set's signs."""
    vectors = []
    for at, nodes in zip(mesh.cell_sets[name], nodes_of(mesh, name), strict=True):
        corners = mesh.points[nodes]
        sign = -1 if at in mesh.flipped.get(name, ()) else 1
        vectors.append(sign * np.cross(corners, np.roll(corners, -1, 0)).sum(axis=0) / 2)
    return (np.round(vectors, 9) + 0).tolist()


def corner_volumes(mesh):
    """For each solid, the volume of the box on the three edges from its first corner."""
    edges = {"tetra": [1, 2, 3], "wedge": [1, 2, 3], "pyramid": [1, 3, 4], "hexahedron": [1, 3, 4]}
    volumes = [np.empty(0)]
    for block in mesh.blocks:
        if ends := edges.get(block.type.rstrip("0123456789")):
            corners = mesh.points[block.nodes]
            volumes.append(np.linalg.det(corners[:, ends] - corners[:, :1]))
    return np.concatenate(volumes)
