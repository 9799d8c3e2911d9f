"""Where the CGNS standard (SIDS, "Conventions") puts the nodes of each element."""

import numpy as np

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
#: Corners; then edges and faces by the standard's corner numbers, in the order of their nodes.
SHAPES = {
    "line": (SQUARE[:2], "12"),
    "triangle": (TRIANGLE, "12 23 31 123"),
    "quad": (SQUARE, "12 23 34 41 1234"),
    "tetra": ([*TRIANGLE, [0, 0, 1]], "12 23 31 14 24 34 123 124 234 314"),
    "pyramid": ([*SQUARE, [0.5, 0.5, 1]], "12 23 34 41 15 25 35 45 1234 125 235 345 415"),
    "wedge": (
        [[x, y, z] for z in (0, 1) for x, y, _ in TRIANGLE],
        "12 23 31 14 25 36 45 56 64 123 1254 2365 3146 456",
    ),
    "hexahedron": (
        [[x, y, z] for z in (0, 1) for x, y, _ in SQUARE],
        "12 23 34 41 15 26 37 48 56 67 78 85 1234 1265 2376 3487 4158 5678",
    ),
}


def inside(corners, order):
    """The nodes inside an edge or a face. A face's go round in rings, from the first corner."""
    if len(corners) == 2:
        return [corners[0] + (corners[1] - corners[0]) * step / order for step in range(1, order)]
    before, after = np.roll(corners, 1, 0), np.roll(corners, -1, 0)
    inner = corners + (before + after - 2 * corners) / order
    left = order - (3 if len(corners) == 3 else 2)
    if left <= 0:
        return [inner[0]] if left == 0 else []
    edges = zip(inner, np.roll(inner, -1, 0), strict=True)
    return [node for edge in edges for node in (edge[0], *inside(edge, left))] + inside(inner, left)


def sids_nodes(shape, order):
    """The coordinates of a complete element's nodes. An incomplete one has the first of them."""
    corners, sides = np.array(SHAPES[shape][0], float), SHAPES[shape][1].split()
    nodes = list(corners)
    for side in sides:
        nodes += inside(corners[[int(digit) - 1 for digit in side]], order)
    tapers = shape in ("tetra", "pyramid")
    for layer in range(1, order) if corners[:, 2].any() else ():
        base, top = corners[corners[:, 2] == 0], corners[corners[:, 2] == 1]
        nodes += inside(base + (top - base) * layer / order, order - layer * tapers)
    return np.array(nodes)
