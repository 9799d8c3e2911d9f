"""Exodus's element types, their nodes in meshio's order, and their numbered sides."""

from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.types import type_name
from engpar_mesh_adapters.files.building.sides import side_columns
from engpar_mesh_adapters.files.support.source import BadFile

#: As in the Exodus library, the first three letters of a name decide.
_SHAPES = {
    "vertex": ("CIR SPH NOD POI", [1]),
    "line": ("BAR BEA EDG TRU ROD SPR", [2, 3, 4]),
    "triangle": ("TRI", [3, 4, 6, 7, 10]),
    "quad": ("QUA SHE", [4, 5, 6, 8, 9]),
    "tetra": ("TET", [4, 8, 10, 11, 14, 15]),
    "pyramid": ("PYR", [5, 13, 14, 18, 19]),
    "wedge": ("WED", [6, 12, 15, 16, 18, 20, 21]),
    "hexahedron": ("HEX", [8, 9, 16, 20, 27]),
}
_WEDGE15 = [*range(9), 12, 13, 14, 9, 10, 11]
_HEXAHEDRON20 = [*range(12), 16, 17, 18, 19, 12, 13, 14, 15]
#: Exodus lists the upright edges before the top ones, and VTK after. A wedge goes on with the
#: middles of its quads, of its triangles, and of itself.
ORDERS = {
    "hexahedron20": _HEXAHEDRON20,
    "hexahedron27": [*_HEXAHEDRON20, 23, 24, 25, 26, 21, 22, 20],
    "wedge15": _WEDGE15,
    "wedge16": [*_WEDGE15, 15],
    "wedge18": [*_WEDGE15, 15, 16, 17],
    "wedge20": [*_WEDGE15, 19, 17, 18, 15, 16],
    "wedge21": [*_WEDGE15, 20, 18, 19, 16, 17, 15],
}
#: The corners of each side, wound about the outward normal.
_SOLID_SIDES = {
    "tetra": ((0, 1, 3), (1, 2, 3), (0, 3, 2), (0, 2, 1)),
    "pyramid": ((0, 1, 4), (1, 2, 4), (2, 3, 4), (0, 4, 3), (0, 3, 2, 1)),
    "wedge": ((0, 1, 4, 3), (1, 2, 5, 4), (0, 3, 5, 2), (0, 2, 1), (3, 4, 5)),
    "hexahedron": (
        (0, 1, 5, 4),
        (1, 2, 6, 5),
        (2, 3, 7, 6),
        (0, 4, 7, 3),
        (0, 3, 2, 1),
        (4, 5, 6, 7),
    ),
}

#: A side's cell type and its columns of the element's nodes; None for the element itself.
Side = tuple[str, list[int]] | None


def cell_type(name: str, width: int, n_dimensions: int) -> str:
    """A name need not say how many nodes there are: "TETRA" may have 10, and "SHELL" 3."""
    shape = next((key for key, one in _SHAPES.items() if name[:3] in one[0].split()), "")
    if shape == "quad" and (width == 2 or (name[:3], width, n_dimensions) == ("SHE", 3, 2)):
        shape = "line"
    elif shape == "quad" and width in (3, 6, 7) and name != "QUAD6":
        shape = "triangle"
    if not shape or width not in _SHAPES[shape][1]:
        raise BadFile(
            f"{name!r} elements of {width} nodes are not supported; remesh with another type"
        )
    return type_name(shape, width)


def sides(name: str, kind: str, width: int, is_shell: bool) -> list[Side]:
    """The sides of an element with this Exodus name and cell type. A shell's start with its two
    faces."""
    dimension = topology.dimension(kind)
    if dimension == 0 or name.startswith("BEA"):
        return [None] * (dimension + 1)
    own: list[Side] = [None, None] if is_shell else []
    faces = _SOLID_SIDES.get(topology.shape(kind)) or topology.faces(kind, width)
    return own + [side_columns(kind, width, corners) for corners in faces]
