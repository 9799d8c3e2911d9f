"""The solid meshes that the stored files hold. Changing them would orphan those files.

Nodes are in meshio's order, and every volume is positive.
"""

import meshio
import numpy as np

# A cube, two prisms beside it, and above them a pyramid and two tetrahedra with one apex.
POINTS = np.array([[x, y, z] for z in (0, 1) for y in (0, 1) for x in (0, 1, 2)] + [[0.5, 0.5, 2]])
CELLS = [
    ("tetra", [[7, 8, 10, 12], [8, 11, 10, 12]]),
    ("hexahedron", [[0, 1, 4, 3, 6, 7, 10, 9]]),
    ("wedge", [[1, 2, 4, 7, 8, 10], [2, 5, 4, 8, 11, 10]]),
    ("pyramid", [[6, 7, 10, 9, 12]]),
    ("quad", [[0, 3, 4, 1]]),
    ("triangle", [[1, 4, 2], [2, 4, 5]]),
]
N_CELLS = 6  # the rest are the floor
VOLUMES = np.array([1 / 6, 1 / 6, 1, 1 / 2, 1 / 2, 1 / 3])
PARTS = np.array([2, 2, 0, 1, 1, 0])
HEAT = 300 + np.arange(13) / 3
DENSITY = 1 + np.arange(9) / 7
POINT_SETS = {"clamp": [0, 3, 12]}
CELL_SETS = {"steel": [2, 3, 4], "foam": [0, 1, 5], "floor": [6, 7, 8]}

#: The Exodus element and side, from 1, of each face of the floor.
FLOOR_SIDES = [(3, 5), (4, 4), (5, 4)]

# What only the checkpoint has. Faces and edges are named by their corners' positions in POINTS.
POINT_IDS = 1 + 5 * np.arange(13) % 13
CELL_IDS = np.array([40, 10, 60, 20, 50, 30])
FACE_SETS = {
    "floor": [[0, 1, 3, 4], [1, 2, 4], [2, 4, 5]],
    "gauge": [[1, 4, 7, 10], [7, 10, 12]],  # interior
}
EDGE_SETS = {"ridge": [[7, 12], [1, 7], [2, 5]]}
VELOCITY = np.array([3.0, -2.0, 5.0])
N_FACES, N_EDGES = 22, 28

# The periodic checkpoint: 3 by 2 unit squares, whose left and right sides are joined.
STRIP_POINTS = np.array([[x, y] for y in range(3) for x in range(4)], float)
STRIP_CELLS = np.array([[at, at + 1, at + 5, at + 4] for at in (0, 1, 2, 4, 5, 6)])
STRIP_PARTS = np.array([0, 1, 2, 0, 1, 2])
STRIP_PAIRS = np.array([[3, 7, 0, 4], [7, 11, 4, 8]])

#: The linear cell, and the ends of the edge that each further node halves.
_SECOND_ORDER = {
    "tetra10": ("tetra", "01 12 20 03 13 23"),
    "hexahedron20": ("hexahedron", "01 12 23 30 45 56 67 74 04 15 26 37"),
    "wedge15": ("wedge", "01 12 20 34 45 53 03 14 25"),
    "pyramid13": ("pyramid", "01 12 23 30 04 14 24 34"),
}


def mesh():
    starts = np.cumsum([0] + [len(nodes) for _, nodes in CELLS])

    def by_block(members):
        marks = np.isin(np.arange(starts[-1]), members)
        return [np.flatnonzero(some) for some in np.split(marks, starts[1:-1])]

    return meshio.Mesh(
        POINTS,
        CELLS,
        point_data={"heat": HEAT},
        cell_data={"density": np.split(DENSITY, starts[1:-1])},
        point_sets={name: np.array(members) for name, members in POINT_SETS.items()},
        cell_sets={name: by_block(members) for name, members in CELL_SETS.items()},
    )


def second_order():
    """The same solids with a node in the middle of each edge."""
    meshio._mesh.topological_dimension.update(wedge15=3, pyramid13=3)  # which meshio lacks
    middles, cells = {}, []
    for name, (linear, edges) in _SECOND_ORDER.items():
        rows = []
        for corners in dict(CELLS)[linear]:
            ends = [tuple(sorted(corners[int(end)] for end in edge)) for edge in edges.split()]
            rows.append(corners + [middles.setdefault(e, len(POINTS) + len(middles)) for e in ends])
        cells.append((name, rows))
    return meshio.Mesh(np.r_[POINTS, POINTS[np.array(list(middles))].mean(axis=1)], cells)


def strip():
    cells = [("quad", STRIP_CELLS)]
    return meshio.Mesh(STRIP_POINTS, cells, field_data={"periodic_faces": STRIP_PAIRS})


def rows_of(dm, kind):
    """The local points of each cell, face or edge that a rank holds."""
    offsets, points = dm.connectivity(kind, "points")
    return np.split(points, offsets[1:])[:-1]


def flux(corners):
    """Through a face that is wound about its normal, or to the right of a line."""
    if len(corners) == 2:
        x, y = corners[1] - corners[0]
        return VELOCITY[:2] @ [y, -x]
    return VELOCITY @ np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) / 2


def circulation(ends):
    return VELOCITY @ (ends[1] - ends[0])
