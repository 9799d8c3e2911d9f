"""Meshes by their faces, in naive code."""

import numpy as np

#: Wound about the outward normal, for meshio's order of nodes.
FACES = {
    "tetra": ["021", "013", "123", "032"],
    "pyramid": ["0321", "014", "124", "234", "304"],
    "wedge": ["021", "345", "0143", "1254", "2035"],
    "hexahedron": ["0321", "4567", "0154", "1265", "2376", "3047"],
}


def faces_of(name, nodes):
    if name.startswith("polyhedron"):
        return [list(map(int, face)) for face in nodes]
    return [[int(nodes[int(corner)]) for corner in face] for face in FACES[name]]


def volume(points, name, nodes):
    """By the divergence theorem: negative for a cell that is inside out."""
    total = 0
    for face in faces_of(name, nodes):
        corners = points[face]
        middle = corners.mean(axis=0)
        total += np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) @ middle
    return total / 6


def sides_of(points, cells):
    """Each face's corners, the cell that its normal leaves, and the one that it enters or -1."""
    found = {}
    for number, (name, nodes) in enumerate(cells):
        step = 1 if volume(points, name, nodes) > 0 else -1
        for face in faces_of(name, nodes):
            side = found.setdefault(frozenset(face), [face[::step], number, -1])
            side[2] = number if side[1] != number else -1
    return tuple(map(list, zip(*found.values(), strict=True)))
