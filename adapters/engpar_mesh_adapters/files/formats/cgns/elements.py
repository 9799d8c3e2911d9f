"""The element types of CGNS, and their nodes in meshio's order."""

from functools import cache

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.types import node_count, type_name
from engpar_mesh_adapters.files.support.source import BadFile

MIXED, NGON, NFACE = 20, 22, 23

#: For each shape, the number of nodes by type code.
_WIDTHS = {
    "vertex": {2: 1},
    "line": {3: 2, 4: 3, 24: 4, 40: 5},
    "triangle": {5: 3, 6: 6, 25: 9, 26: 10, 41: 12, 42: 15},
    "quad": {7: 4, 8: 8, 9: 9, 27: 12, 28: 16, 44: 25},
    "tetra": {10: 4, 11: 10, 29: 16, 30: 20, 45: 22, 46: 34, 47: 35},
    "pyramid": {12: 5, 21: 13, 13: 14, 31: 21, 32: 29, 33: 30, 49: 50, 50: 55},
    "wedge": {14: 6, 15: 15, 16: 18, 34: 24, 35: 38, 36: 40, 51: 33, 52: 66, 53: 75},
    "hexahedron": {17: 8, 18: 20, 19: 27, 37: 32, 38: 56, 39: 64, 54: 44, 55: 98, 56: 125},
}
#: These have as many nodes as a cubic type, and meshio names a type by that number.
_NAMELESS = {43: "QUAD_P4_16", 48: "PYRA_P4_29"}
_FIRST_CODES = {2: 2, 3: 24, 4: 40}
#: By shape and degree: which CGNS node follows the corners in meshio, where they differ. meshio
#: has VTK's order up to degree 2, and Gmsh's above. An incomplete type lacks the last nodes.
_ORDERS = {
    ("wedge", 2): "6 7 8 12 13 14 9 10 11 15 16 17",
    ("hexahedron", 2): "8 9 10 11 16 17 18 19 12 13 14 15 24 22 21 23 20 25 26",
    ("tetra", 3): "4 5 6 7 8 9 11 10 15 14 13 12 16 17 19 18",
    ("pyramid", 3): "5 6 12 11 13 14 7 8 15 16 9 10 17 18 19 20 25 28 26 27 21 24 23 22 29",
    ("wedge", 3): """6 7 11 10 12 13 8 9 14 15 16 17 18 19 23 22 20 21
        24 37 25 26 27 28 34 35 36 33 29 30 31 32 38 39""",
    ("hexahedron", 3): """8 9 15 14 16 17 10 11 18 19 12 13 20 21 22 23 24 25 31 30 26 27 28 29
        32 35 34 33 36 37 38 39 49 50 51 48 40 41 42 43 44 45 46 47 52 53 54 55
        56 57 58 59 60 61 62 63""",
    ("quad", 4): "4 5 6 7 8 9 10 11 12 13 14 15 16 18 20 22 17 19 21 23 24",
    ("tetra", 4): """4 5 6 7 8 9 10 11 12 15 14 13 21 20 19 18 17 16
        22 24 23 25 26 27 32 33 31 30 28 29 34""",
    ("pyramid", 4): """5 6 7 16 15 14 17 18 19 8 9 10 20 21 22 11 12 13 23 24 25 26 27 28
        38 39 40 47 48 49 41 42 43 44 45 46 29 35 33 31 36 34 32 30 37 50 51 52 53 54""",
    ("wedge", 4): """6 7 8 14 13 12 15 16 17 9 10 11 18 19 20 21 22 23 24 25 26 32 31 30 27 28 29
        33 35 34 63 64 65 36 38 40 42 37 39 41 43 44 56 58 60 54 57 59 61 55 62
        45 47 49 51 46 48 50 52 53 66 72 69 67 73 70 68 74 71""",
    ("hexahedron", 4): """8 9 10 19 18 17 20 21 22 11 12 13 23 24 25 14 15 16 26 27 28 29 30 31
        32 33 34 43 42 41 35 36 37 38 39 40 44 50 48 46 51 49 47 45 52 53 55 57 59 54 56 58 60 61
        82 84 86 80 83 85 87 81 88 62 64 66 68 63 65 67 69 70 71 73 75 77 72 74 76 78 79
        89 91 93 95 90 92 94 96 97 98 100 102 104 116 118 120 122 99 105 107 101 109 103 111 113
        117 123 119 121 106 108 114 110 112 124 115""",
}
_TYPES = {code: (shape, width) for shape, one in _WIDTHS.items() for code, width in one.items()}
_MOST_CORNERS = 200


@cache
def element_types(version: float) -> dict[int, tuple[str, Array]]:
    """By a file's code for a type: meshio's name, and the columns that give meshio's order."""
    types = {code: _described(code) for code in _TYPES}
    if version >= 3.1:
        return types
    # A MIXED section could then hold polygons, with their size added to the code of NGON_n.
    ngon = NGON if version >= 3 else NGON - 1
    old = {code: types[now] for code in range(ngon) if (now := code_today(code, version)) in types}
    names = {3: "triangle", 4: "quad"}
    sizes = range(3, _MOST_CORNERS)
    return old | {ngon + size: (names.get(size, "polygon"), np.arange(size)) for size in sizes}


def code_today(code: int, version: float) -> int:
    """Version 3.0 alone had PYRA_13 in the middle of the list."""
    if 3 <= version < 3.1 and 13 <= code < NGON:
        return 21 if code == 13 else code - 1
    return code


def _described(code: int) -> tuple[str, Array]:
    shape, width = _TYPES[code]
    degree = max(degree for degree, first in _FIRST_CODES.items() if first <= code)
    later = [int(node) for node in _ORDERS.get((shape, degree), "").split() if int(node) < width]
    order = [*range(node_count(shape) or 0), *later] if later else range(width)
    return type_name(shape, width), np.array(order)


def unknown_type(code: int, where: object) -> BadFile:
    if code in _NAMELESS:
        return BadFile(f"{where} has {_NAMELESS[code]} elements; save complete quartic ones")
    return BadFile(f"{where} has elements of type {code}, which is no standard type of element")
