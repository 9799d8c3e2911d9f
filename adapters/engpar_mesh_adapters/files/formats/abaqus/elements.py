"""Element names, and the lines under an `*Element` card."""

import re

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.meshio_internals import abaqus_to_meshio_type
from engpar_mesh_adapters.cells.types import node_count, type_name
from engpar_mesh_adapters.files.support.numbering import Numbering
from engpar_mesh_adapters.files.support.numbers import Rows, windows
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block

_SOLIDS = {4: "tetra", 5: "pyramid", 6: "wedge", 8: "hexahedron"}
_SOLIDS |= {10: "tetra", 13: "pyramid", 15: "wedge", 20: "hexahedron", 27: "hexahedron"}
_SURFACES = {3: "triangle", 4: "quad", 6: "triangle", 8: "quad", 9: "quad"}
_PLANE = r"D?CAX|ACAX|CGAX|CPEG?|CPS|[AD]C2D|DCC2D|EMC2D|COH2D|COHAX"
#: Families whose names go on with the number of nodes, and the shapes that they have.
_FAMILIES = [
    (r"(?:A|D|DC|E|EM|F|Q)?C3D|DCC3D|COH3D|GK3D|SC|CSS", _SOLIDS),
    (_PLANE, _SURFACES),
    (r"[DU]?S|(?:SF)?M3D|[FR]3D|CIN(?:AX|PE|PS)(?=4)", _SURFACES),
    (r"F3D|CIN3D", {8: "hexahedron"}),
    (r"T[23]D|[AD]C1D|R2D|RAX|RB[23]D|CONN[23]D|FPC?[23]D|F2D|FAX", {2: "line", 3: "line"}),
]
#: A beam's or an axisymmetric shell's last digit is its order, and a cubic beam has two nodes.
_OTHER_NAMES = {
    r"(?:(?:B|PIPE|ELBOW)[23][13]|(?:D?S|(?:SF)?MG?)AX1)(?:[A-Z]\w*)?": "line",
    r"(?:(?:B|PIPE|ELBOW)[23]2|(?:D?S|(?:SF)?MG?)AX2)(?:[A-Z]\w*)?|D": "line3",
    r"(?:SPRING|DASHPOT)[A2]|GAP(?:UNIT?|CYL|SPHER)|DGAP|ITS(?:UNI|CYL)|JOINTC|FRAME[23]D": "line",
    r"(?:SPRING|DASHPOT)1|MASS|ROTARYI|HEATCAP|DCOUP[23]D|P[CD]3D": "vertex",
    r"U1": "line",  # CalculiX's own beam
}
_ORDERS = {"line3": [0, 2, 1], "hexahedron27": [*range(20), 26, 24, 23, 25, 21, 22, 20]}


def cell_type(name: str) -> str:
    """meshio's name for an element type."""
    for family, shapes in _FAMILIES:
        match = re.fullmatch(f"(?:{family})([0-9]{{1,2}})(?:[A-Z]\\w*)?", name)
        if match and int(match[1]) in shapes:
            return type_name(shapes[int(match[1])], int(match[1]))
    others = (known for pattern, known in _OTHER_NAMES.items() if re.fullmatch(pattern, name))
    known: str | None = next(others, abaqus_to_meshio_type.get(name))
    if known is None:
        raise BadFile(f"the element type {name!r} is not supported; remove or replace it")
    return known


def is_plane(name: str) -> bool:
    """Whether an element of two dimensions is a solid's section, and no shell."""
    return bool(re.match(f"{_PLANE}|CIN|GK", name))


def read_elements(
    name: str, text: bytes, nodes: Numbering, first: int
) -> tuple[Array, list[Block]]:
    """The elements' numbers and their blocks, whose positions start at `first`."""
    known, users = cell_type(name), f"{name} elements"
    table = _records(Rows.of(text, int, f"the {users}"), name, node_count(known) or 0)
    listed = table[:, 1:][:, _ORDERS.get(known, slice(None))]
    positions = np.arange(first, first + len(table))
    if name != "D":
        return table[:, 0], [Block(known, nodes.places(listed, users), positions)]
    # In CalculiX's networks an inlet or an outlet has node 0 at its open end.
    is_open = (listed[:, :2] == 0).any(axis=1)
    halves = np.where(listed[:, :2] == 0, listed[:, 2:], listed[:, :2])[is_open]
    return table[:, 0], [
        Block(known, nodes.places(listed[~is_open], users), positions[~is_open]),
        Block("line", nodes.places(halves, users), positions[is_open]),
    ]


def _records(rows: Rows, name: str, width: int) -> Array:
    """Each element starts a line. It may take several, or be followed by nodes that it ignores."""
    if (rows.lengths > width).all():  # such as the node that orients a beam
        return windows(rows.values, rows.starts, width + 1)
    count, rest = divmod(len(rows.values), width + 1)
    if rest or np.count_nonzero(rows.starts % (width + 1) == 0) != count:
        raise BadFile(f"not every {name} element has {width} nodes")
    return rows.values.reshape(count, width + 1)
