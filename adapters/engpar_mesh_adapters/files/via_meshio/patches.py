"""Changes to meshio's own tables and functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from string import ascii_uppercase
from types import ModuleType

from meshio.exodus._exodus import exodus_to_meshio_type

from engpar_mesh_adapters.cells.types import node_count, type_name

_EXODUS_NAMES = {
    "vertex": "CIRCLE NODE POINT SPHERE1",
    "line": "BAR BAR3 EDGE EDGE2 EDGE3 SHELL2 TRUSS TRUSS2 TRUSS3",
    "triangle": "SHELL3 SHELL6 TRIANGLE3 TRIANGLE6 TRISHELL TRISHELL3 TRISHELL6 TRISHELL7",
    "quad": "QUADRILATERAL QUADSHELL4 QUADSHELL8 QUADSHELL9",
    "tetra": "TET TET10 TETRAHEDRON",
    "pyramid": "PYRAMID5 PYRAMID13 PYRAMID14",
    "wedge": "WEDGE6 WEDGE15 WEDGE18",
}


@cache
def extend_exodus_names() -> None:
    """Add the element names that meshio lacks, changing no existing entry."""
    for shape, names in _EXODUS_NAMES.items():
        for name in names.split():
            size = int(name.lstrip(ascii_uppercase) or node_count(shape) or 0)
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
