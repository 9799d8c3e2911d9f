"""What meshio gets wrong in each format: checks before it reads, and corrections after."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from engpar_mesh_adapters.cells.types import type_name
from engpar_mesh_adapters.files.model.contents import Block, Contents
from engpar_mesh_adapters.files.support.source import BadFile, quoted, read_head

#: The counts in a format's headers. Each thing counted takes at least a byte.
_COUNTS = {
    "avsucd": rb"\A(?:\s*#.*)*\s*(\d+)\s+(\d+)",
    "medit": rb"\n\s*[A-Z][A-Za-z]+\s+(\d+)\s",
    "netgen": rb"\n(?:points|\w+elements\w*|edgesegments\w*)\s+(\d+)",
    "off": rb"\A\s*OFF(?:\s*#.*)*\s*(\d+)\s+(\d+)",
    "ply": rb"\nelement \w+ (\d+)",
    "tecplot": rb"(?i)\b(?:N|E|NODES|ELEMENTS)\s*=\s*(\d+)",
    "tetgen": rb"\A\s*(\d+)",
    "ugrid": rb"\A" + rb"\s*(\d+)\s" * 7,
    "vtk": rb"\n(?:POINTS|CELLS|CELL_TYPES|POINT_DATA|CELL_DATA) +(\d+)(?: +(\d+))?",
}
_WKT_POINT = rb"\s*+(?:[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:\s++|(?=[,)]))){3,4}+"
_WKT_TRIANGLE = rb"\s*+\(\s*+\(" + b",".join([_WKT_POINT] * 4) + rb"\)\s*+\)\s*+,?+"
#: What a whole file matches. meshio's own pattern for WKT takes for ever to fail.
_ENDINGS = {
    "nastran": rb"(?i)\nENDDATA",
    "permas": rb"(?i)\$(FIN|END STRUCTURE)",
    "stl": rb"(?i)endsolid[^\n]*+\s*+\Z",
    "wkt": rb"\A\s*TIN\s*\((?:" + _WKT_TRIANGLE + rb")*+\s*\)",
}
# A structured grid takes no room in its file, so its header alone could exhaust memory.
_MOST_IMPLIED_POINTS = 10**7
_NASTRAN_UNREAD = (
    rb"(?m)^(INCLUDE|BEGIN|CQUAD|CQUADX\d?|CTRIAX|CTRAX3|CPLST[NS]\d|CHEXA[12]|CHEX\d+)\b"
    rb"|^C(QUAD|TRIA|TETRA|PYRA|PENTA|HEXA)\w*\*"
)
_HEXAHEDRON20 = [*range(12), 16, 17, 18, 19, 12, 13, 14, 15]
#: Exodus lists the upright edges before the top ones, and VTK after.
_EXODUS_ORDERS = {
    "hexahedron20": _HEXAHEDRON20,
    "hexahedron27": [*_HEXAHEDRON20, 23, 24, 25, 26, 21, 22, 20],
    "wedge15": [*range(9), 12, 13, 14, 9, 10, 11],
    "wedge18": [*range(9), 12, 13, 14, 9, 10, 11, 15, 16, 17],
}


def check_counts(data: bytes, file_format: str) -> None:
    """Refuse a header that claims more than the file can hold."""
    if file_format in _COUNTS:
        for match in re.finditer(_COUNTS[file_format], data):
            if max(float(count) for count in match.groups() if count) > len(data):
                raise BadFile(
                    f"the header {quoted(match[0])} claims more than the file can hold; "
                    "it is cut off or its header is wrong"
                )


def check_before(path: Path, file_format: str) -> None:
    """Refuse what meshio would misread, in a format that need not be text."""
    if file_format in ("ply", "ugrid", "vtk"):
        data = path.read_bytes()
        check_counts(data, file_format)
        if file_format == "vtk":
            _check_structured_size(data)
    elif file_format == "cgns":
        _check_cgns(path)
    elif file_format == "exodus":
        _check_exodus(path)


def _check_structured_size(data: bytes) -> None:
    match = re.search(rb"\nDIMENSIONS +(\d+) +(\d+) +(\d+)", data)
    if match and math.prod(map(float, match.groups())) > len(data) + _MOST_IMPLIED_POINTS:
        raise BadFile(f"{quoted(match[0])} is too large a grid for a file of this size")


def _check_cgns(path: Path) -> None:
    import h5py

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            zone = file.get("Base/Zone1", {})
            # A real CGNS file labels its nodes, and may have more zones, sections and types.
            if "GridElements" in zone and "label" not in zone.attrs:
                return
    raise BadFile("CGNS is not supported; convert it with: gmsh FILE -save -o mesh.msh")


def _check_exodus(path: Path) -> None:
    import netCDF4

    # On disk, netCDF pads a classic file that is cut off with zeros. In memory it refuses to.
    if read_head(path).startswith(b"CDF"):
        with netCDF4.Dataset("mesh", memory=path.read_bytes()) as file:
            for variable in file.variables.values():
                if variable.size:
                    variable[(-1,) * variable.ndim]


def prepare(text: bytes, file_format: str) -> bytes:
    """A text file as meshio reads it correctly."""
    check_counts(text, file_format)
    if file_format in _ENDINGS and not re.search(_ENDINGS[file_format], text):
        raise BadFile(
            f"it does not end as a whole {file_format} file does; it is cut off or damaged"
        )
    if file_format == "nastran":
        return _prepare_nastran(text.upper().expandtabs(8))
    if file_format == "tecplot" and len(re.findall(rb"(?im)^\s*ZONE\b", text)) > 1:
        raise BadFile("meshio reads only the first of its zones; save each zone to its own file")
    return (
        re.sub(rb"\s*\n", b"\n", text).lstrip() if file_format in ("avsucd", "off", "stl") else text
    )


def _prepare_nastran(text: bytes) -> bytes:
    bulk = text.rpartition(b"BEGIN BULK")[2] if text.count(b"BEGIN BULK") == 1 else text
    if card := re.search(_NASTRAN_UNREAD, bulk):
        raise BadFile(f"meshio skips {quoted(card[0])} cards; export one plain deck, or .msh")
    # meshio would take a shell's angle and offset for more nodes.
    for name, fields in ((rb"CTRIA[3R]", 5), (rb"CQUAD[4R]", 6)):
        kept = rb"(?m)^(%b(?: *(?:,[^,\n]*){%d}|[^,\n]{%d})).*"
        bulk = re.sub(kept % (name, fields, 2 + 8 * fields), rb"\1", bulk)
    return b"BEGIN BULK\n" + bulk.lstrip(b" ")


def mend(contents: Contents, path: Path, file_format: str) -> Contents:
    """Correct meshio's result, or refuse it."""
    if file_format == "exodus":
        return _mend_exodus(contents)
    if file_format == "ansys":
        _check_fluent(contents, path.read_bytes())
    elif file_format == "nastran":
        systems = contents.point_data.get("nastran:ref", np.zeros(0))
        if systems.any() and re.search(rb"(?im)^CORD[12]", path.read_bytes()):
            raise BadFile(
                "its points are in local coordinate systems; export them in the basic one"
            )
    elif file_format == "ply":
        declared = re.search(rb"\nelement face (\d+)", read_head(path))
        if declared and int(declared[1]) != contents.n_cells:
            raise BadFile(
                f"it has {contents.n_cells} of its {int(declared[1])} faces; it is cut off"
            )
    return contents


def _mend_exodus(contents: Contents) -> Contents:
    """An Exodus name need not say how many nodes there are: "TETRA" may have 10, "SHELL" 3."""
    blocks, numbers = [], np.zeros(contents.n_cells, np.int32)
    for number, block in enumerate(contents.blocks):
        shape, width = block.type.rstrip("0123456789"), block.nodes.shape[1]
        if shape == "quad":
            shape = {2: "line", 3: "triangle", 6: "triangle"}.get(width, shape)
        name = type_name(shape, width)
        blocks.append(
            Block(name, block.nodes[:, _EXODUS_ORDERS.get(name, slice(None))], block.positions)
        )
        numbers[block.positions] = number
    return replace(
        contents, blocks=blocks, cell_data=contents.cell_data | {"exodus:block": numbers}
    )


def _check_fluent(contents: Contents, data: bytes) -> None:
    declared = re.search(rb"\(12\s*\(0\s+\w+\s+([0-9a-fA-F]+)", data)
    has_faces = re.search(rb"\n\s*\((20|30)?13\s*\(", data)
    if has_faces or declared is None or int(declared[1], 16) != contents.n_cells:
        raise BadFile(
            "Fluent meshes list faces, from which meshio builds no cells, or this one is cut off; "
            "export it as Nastran or Abaqus, or save it as .vtu in ParaView"
        )
