"""The nodes of a complete cell of any order, as points of a lattice, in VTK's order."""

from functools import cache
from itertools import product

import numpy as np

from engpar_mesh.parallel.arrays import Array

_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
_CORNERS = {
    "line": [(0, 0, 0), (1, 0, 0)],
    "triangle": [(0, 0, 0), (1, 0, 0), (0, 1, 0)],
    "quad": [(x, y, 0) for x, y in _SQUARE],
    "tetra": [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "wedge": [(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (0, 1))],
    "hexahedron": [(x, y, z) for z in (0, 1) for x, y in _SQUARE],
}
#: After the corners: edges, faces and the inside, each as a corner and the ends of its axes.
#: A trailing "t" makes the first two axes span a triangle.
_SPANS = {
    "line": "01",
    "quad": "01 12 32 03 013",
    "wedge": "01 12 20 34 45 53 03 14 25 012t 345t 013 124 205 0123t",
    "hexahedron": "01 12 32 03 45 56 76 47 04 15 26 37 034 125 014 327 013 457 0134",
}
_SIMPLEX_SIDES = {3: "01 12 20", 4: "01 12 20 03 13 23 013 231 032 021"}


@cache
def lattice(shape: str, order: int) -> Array:
    """A row of three whole coordinates, from 0 to `order`, for each node of a Lagrange cell."""
    corners = np.array(_CORNERS[shape]) * order
    if shape not in _SPANS:
        return np.array(_simplex(corners, order))
    nodes = list(corners)
    for span in _SPANS[shape].split():
        origin, *ends = corners[list(map(int, span.rstrip("t")))]
        for slowest_first in product(range(1, order), repeat=len(ends)):
            steps = np.array(slowest_first[::-1])
            if not span.endswith("t") or steps[:2].sum() < order:
                nodes.append(origin + steps @ (ends - origin) // order)
    return np.array(nodes)


def _simplex(corners: Array, order: int) -> list[Array]:
    if order == 0:
        return [corners[0]]
    nodes = list(corners)
    for side in _SIMPLEX_SIDES[len(corners)].split():
        nodes += _inside(corners[list(map(int, side))], order)
    return nodes + _inside(corners, order)


def _inside(corners: Array, order: int) -> list[Array]:
    """The inner nodes of a simplex make a smaller one."""
    count = len(corners)
    if count == 2:
        return [corners[0] + (corners[1] - corners[0]) * step // order for step in range(1, order)]
    if order < count:
        return []
    return _simplex(corners + (corners.sum(axis=0) - count * corners) // order, order - count)
