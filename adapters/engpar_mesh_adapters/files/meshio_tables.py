"""The cell types and element names that meshio lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from string import ascii_uppercase
from types import ModuleType

from meshio._common import num_nodes_per_cell
from meshio._mesh import topological_dimension
from meshio.exodus._exodus import exodus_to_meshio_type

_SIZES = {
    2: {"pixel": 4, "quad5": 5, "quad6": 6, "triangle7": 7},
    3: {
        "hexa_prism": 12,
        "hexahedron9": 9,
        "hexahedron24": 24,
        "hexahedron1331": 1331,
        "penta_prism": 10,
        "pyramid13": 13,
        "tetra4": 4,
        "tetra8": 8,
        "tetra14": 14,
        "wedge12": 12,
        "wedge15": 15,
    },
}
_EXODUS_NAMES = {
    "vertex": "CIRCLE NODE POINT SPHERE1",
    "line": "BAR BAR3 EDGE EDGE2 EDGE3 SHELL2 TRUSS TRUSS2 TRUSS3",
    "triangle": "SHELL3 SHELL6 TRIANGLE3 TRIANGLE6 TRISHELL TRISHELL3 TRISHELL6 TRISHELL7",
    "quad": "QUADRILATERAL QUADSHELL4 QUADSHELL8 QUADSHELL9",
    "tetra": "TET TET10 TETRAHEDRON",
    "pyramid": "PYRAMID5 PYRAMID13 PYRAMID14",
    "wedge": "WEDGE6 WEDGE15 WEDGE18",
}
_LINEAR = {"vertex": 1, "line": 2, "triangle": 3, "quad": 4}
_LINEAR |= {"tetra": 4, "pyramid": 5, "wedge": 6, "hexahedron": 8}


@cache
def extend_meshio() -> None:
    """Add them to meshio's tables, changing no existing entry."""
    for dimension, sizes in _SIZES.items():
        for name, size in sizes.items():
            topological_dimension.setdefault(name, dimension)
            num_nodes_per_cell.setdefault(name, size)
    for shape, names in _EXODUS_NAMES.items():
        for name in names.split():
            size = int(name.lstrip(ascii_uppercase) or _LINEAR[shape])
            exodus_to_meshio_type.setdefault(name, type_name(shape, size))


@contextmanager
def swapped(module: ModuleType, name: str, value: object) -> Iterator[None]:
    """Stand in for something of meshio's that is wrong, for the length of one reading."""
    theirs = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, theirs)


def type_name(shape: str, width: int) -> str:
    """meshio's name for a shape with so many nodes: "tetra" for 4, "tetra10" for 10."""
    return shape if _LINEAR.get(shape) == width else f"{shape}{width}"


def node_count(cell_type: str) -> int | None:
    """The number of nodes, for a type that has a fixed one."""
    extend_meshio()
    count: int | None = num_nodes_per_cell.get(cell_type)
    return count


def known_dimension(cell_type: str) -> int | None:
    """The dimension of a type that a `meshio.Mesh` can hold."""
    extend_meshio()
    return 3 if cell_type.startswith("polyhedron") else topological_dimension.get(cell_type)
