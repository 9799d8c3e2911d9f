"""Writing `NAME.xdmf`, with its arrays in `NAME.h5`."""

import io
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.meshio_internals import (
    meshio_to_xdmf_type,
    meshio_type_to_xdmf_index,
)
from engpar_mesh_adapters.files.support.containers import library
from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block
from engpar_mesh_adapters.model.mesh import LocalMesh

_NUMBER_TYPES = {"i": "Int", "u": "UInt", "f": "Float"}
_ATTRIBUTE_TYPES = {1: "Scalar", 2: "Vector", 3: "Vector", 6: "Tensor6", 9: "Tensor"}


class XdmfOutput(Output):
    """The index, and the HDF5 file of the same name."""

    def earlier(self) -> list[Path]:
        """An HDF5 file of another name may serve other indices too, so it stays."""
        try:
            items = ElementTree.parse(self.main).iter("DataItem") if self.main.is_file() else ()
        except (ElementTree.ParseError, LookupError, ValueError):
            return []
        listed = {self.main.parent / (item.text or "").rpartition(":")[0].strip() for item in items}
        return [path for path in self.claimed() if path in listed]

    def claimed(self) -> list[Path]:
        if self.main.suffix == ".h5":
            raise BadFile("the arrays go in a file of this name; write NAME.xdmf")
        return [self.main.with_suffix(".h5")]

    def index_for(self, index: Path, folder: str) -> bytes:
        root = ElementTree.parse(index).getroot()
        for item in root.iter("DataItem"):
            item.text = f"{folder}/{item.text}"
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def write_xdmf(path: Path, mesh: LocalMesh) -> None:
    """The data must be tables of numbers."""
    arrays, root = path.with_suffix(".h5"), Element("Xdmf", Version="3.0")
    grid = SubElement(SubElement(root, "Domain"), "Grid", Name="Grid")
    # HDF5 crashes if it cannot close a file on a full disk, so it writes to memory.
    with library("h5py").File(image := io.BytesIO(), "w") as file:
        for element, values in _elements(mesh):
            _add_item(element, values, file, arrays.name)
            grid.append(element)
    arrays.write_bytes(image.getbuffer())
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _elements(mesh: LocalMesh) -> list[tuple[Element, Array]]:
    geometry = Element("Geometry", GeometryType="XYZ"[: mesh.points.shape[1]])
    elements = [(geometry, mesh.points), _topology(mesh)]
    for centre, data in (("Node", mesh.point_data), ("Cell", mesh.cell_data)):
        for name, values in data.items():
            kind = _ATTRIBUTE_TYPES.get(values.shape[1] if values.ndim > 1 else 1, "Matrix")
            attribute = Element("Attribute", Name=name, AttributeType=kind, Center=centre)
            elements.append((attribute, values))
    return elements


def _topology(mesh: LocalMesh) -> tuple[Element, Array]:
    blocks = mesh.blocks
    topology = Element("Topology", NumberOfElements=str(mesh.n_cells))
    for block in blocks:
        if block.type not in meshio_type_to_xdmf_index:
            raise BadFile(f"{block.type} cells cannot be written in XDMF; write .vtu instead")
    if len(blocks) == 1:
        topology.set("TopologyType", meshio_to_xdmf_type[blocks[0].type][0])
        topology.set("NodesPerElement", str(blocks[0].nodes.shape[1]))
        return topology, blocks[0].nodes[np.argsort(blocks[0].positions)]
    topology.set("TopologyType", "Mixed")
    records, ends = [_records(block) for block in blocks], np.zeros(mesh.n_cells + 1, np.int64)
    for block, rows in zip(blocks, records, strict=True):
        ends[block.positions + 1] = rows.shape[1]
    starts = ends.cumsum()
    values = np.empty(starts[-1], np.int64)
    for block, rows in zip(blocks, records, strict=True):
        values[starts[block.positions, None] + np.arange(rows.shape[1])] = rows
    return topology, values


def _records(block: Block) -> Array:
    """Each cell's code and nodes. Vertices and lines also state their number of nodes."""
    count, width = block.nodes.shape
    lead = [meshio_type_to_xdmf_index[block.type], *[width] * (block.type in ("vertex", "line"))]
    return np.hstack([np.tile(lead, (count, 1)), block.nodes])


def _add_item(parent: Element, values: Array, file: Any, file_name: str) -> None:
    key = f"data{len(file)}"
    file.create_dataset(key, data=values, compression="gzip" if values.size else None)
    item = SubElement(parent, "DataItem", Format="HDF", DataType=_NUMBER_TYPES[values.dtype.kind])
    item.set("Precision", str(values.itemsize))
    item.set("Dimensions", " ".join(map(str, values.shape)))
    item.text = f"{file_name}:/{key}"
