"""Writing `.vtu` files and the `.pvtu` file that lists them."""

import base64
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.vtk.arrays import DTYPES
from engpar_mesh_adapters.files.formats.vtk.cells import POLYHEDRON, PRISM_ORDER, CellLists
from engpar_mesh_adapters.files.formats.vtk.high_order import DEGREES, HEXAHEDRA, WEIGHTS
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import SIDES
from engpar_mesh_adapters.files.formats.vtk.stand_ins import stand_ins_among, with_stand_ins
from engpar_mesh_adapters.files.support.storable import as_table, field_arrays, in_space
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS, encoded
from engpar_mesh_adapters.model.mesh import PART, LocalMesh

_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_BLOCK_BYTES = 1 << 20
_IDS = {"PointData": POINT_IDS, "CellData": CELL_IDS}
_SHAPE_ARRAYS = {"PointData": WEIGHTS, "CellData": DEGREES}


@dataclass(frozen=True)
class Grid:
    """A mesh as VTK has it."""

    points: Array
    cells: CellLists
    point_data: dict[str, Array]
    cell_data: dict[str, Array]
    field_data: dict[str, Array]

    @staticmethod
    def of(mesh: LocalMesh) -> "Grid":
        """Convert a mesh, or refuse what VTK cannot hold."""
        mesh = with_stand_ins(encoded(mesh))
        return Grid(
            in_space(mesh.points),
            CellLists.of(mesh),
            *(
                {name: as_table(name, values) for name, values in data.items()}
                for data in (mesh.point_data, mesh.cell_data, field_arrays(mesh))
            ),
        )

    def piece(self, points: Array, cells: Array) -> "Grid":
        """These cells on these points, which include all of theirs. Both are ascending."""
        taken = self.cells.take(cells)
        return Grid(
            self.points[points],
            replace(taken, connectivity=points.searchsorted(taken.connectivity)),
            {name: values[points] for name, values in self.point_data.items()},
            {name: values[cells] for name, values in self.cell_data.items()},
            stand_ins_among(self.field_data, points, cells),
        )


def write_vtu(path: Path, grid: Grid) -> None:
    """Write one file, compressed."""
    root, body = _document("UnstructuredGrid")
    root.set("note", PRISM_ORDER)
    if np.isin(grid.cells.types, list(HEXAHEDRA)).any():
        root.set("version", "2.2")  # only then, because meshio opens nothing past 1.0
    fields = SubElement(body, "FieldData")
    for name, values in grid.field_data.items():
        _add_array(fields, name, values).set("NumberOfTuples", str(len(values)))
    cells = grid.cells
    counts = {"NumberOfPoints": str(len(grid.points)), "NumberOfCells": str(len(cells.types))}
    piece = SubElement(body, "Piece", counts)
    _add_data(piece, "", grid)
    lists = {"connectivity": cells.connectivity, "offsets": cells.offsets[1:].astype(np.int64)}
    lists["types"] = cells.types
    if POLYHEDRON in cells.types:
        lists["faces"], lists["faceoffsets"] = cells.face_stream()
    parent = SubElement(piece, "Cells")
    for name, values in lists.items():
        _add_array(parent, name, values)
    save_xml(path, root)


def write_pvtu(
    path: Path, sample: Grid, sources: list[str], layers: int, side_indexes: Iterable[str] = ()
) -> None:
    """List pieces that have the same arrays as the sample, and the sets that have their sides."""
    root, body = _document("PUnstructuredGrid")
    body.set("GhostLevel", str(layers))
    _add_data(body, "P", sample)
    for source in sources:
        SubElement(body, "Piece", Source=source)
    for source in side_indexes:
        SubElement(root, SIDES, Source=source)
    save_xml(path, root)


def _document(kind: str) -> tuple[Element, Element]:
    root = Element("VTKFile", type=kind, version="1.0", byte_order="LittleEndian")
    root.attrib.update(header_type="UInt64", compressor="vtkZLibDataCompressor")
    return root, SubElement(root, kind)


def _add_data(parent: Element, prefix: str, grid: Grid) -> None:
    """Add the arrays; with the prefix "P", only their descriptions."""
    add = _describe if prefix else _add_array
    tables = {"PointData": grid.point_data, "CellData": grid.cell_data}
    for tag, data in (tables | {"Points": {"Points": grid.points}}).items():
        element = SubElement(parent, prefix + tag)
        for name, values in data.items():
            array = add(element, name, values)
            if name == PART:
                element.set("Scalars", name)
            if name == _SHAPE_ARRAYS.get(tag):
                element.set(name, name)
            if name == _IDS.get(tag) and values.dtype == np.int64 and values.ndim == 1:
                element.set("GlobalIds", name)
                array.set("IdType", "1")


def _describe(parent: Element, name: str, values: Array, tag: str = "PDataArray") -> Element:
    array = SubElement(parent, tag, type=_TYPE_NAMES[values.dtype], Name=name)
    if values.ndim == 2:
        array.set("NumberOfComponents", str(values.shape[1]))
    return array


def _add_array(parent: Element, name: str, values: Array) -> Element:
    array = _describe(parent, name, values, "DataArray")
    array.set("format", "binary")
    data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    starts = range(0, len(data), _BLOCK_BYTES)
    blocks = [zlib.compress(data[start : start + _BLOCK_BYTES], 1) for start in starts]
    last = len(data) - starts[-1] if data else 0
    header = np.array([len(blocks), _BLOCK_BYTES, last, *map(len, blocks)], "<u8").tobytes()
    array.text = (base64.b64encode(header) + base64.b64encode(b"".join(blocks))).decode()
    return array


def save_xml(path: Path, root: Element) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
