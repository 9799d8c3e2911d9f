"""XDMF 2 and 3: one unstructured grid at one time step, with the grids that tag its cells."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.meshio_internals import xdmf_idx_to_meshio_type, xdmf_to_meshio_type
from engpar_mesh_adapters.cells.types import node_count
from engpar_mesh_adapters.files.building.orientation import PRISMS, upright
from engpar_mesh_adapters.files.formats.vtk.cells import PRISM_ORDER
from engpar_mesh_adapters.files.formats.xdmf_tags import with_tags
from engpar_mesh_adapters.files.support.numbers import (
    count_in,
    narrowed,
    parse,
    repeats,
    whole,
    windows,
)
from engpar_mesh_adapters.files.support.source import (
    BadFile,
    blame,
    listed_in,
    missing_package,
    read_head,
)
from engpar_mesh_adapters.files.support.steps import step_index
from engpar_mesh_adapters.model.blocks import Block, one_per_type
from engpar_mesh_adapters.model.checks import check
from engpar_mesh_adapters.model.conversion import as_members
from engpar_mesh_adapters.model.mesh import LocalMesh

#: Types whose code is followed by their number of points.
COUNTED = {1: "vertex", 2: "line", 3: "polygon"}
CODES = {name: code for code, name in (xdmf_idx_to_meshio_type | COUNTED).items()}
_TYPES = {name.lower(): ours for name, ours in xdmf_to_meshio_type.items()} | {"polygon": "polygon"}
_KINDS = {"float": "f", "int": "i", "uint": "u", "char": "i", "uchar": "u", "short": "i"}
_WIDTHS = {"xyz": 3, "xy": 2, "x_y_z": 1, "x_y": 1}
_CONVERT = "in ParaView, apply Append Datasets and save the result as .vtu"
_TOPOLOGY, _GEOMETRY = "Topology[DataItem]", "Geometry[DataItem]"
_DEEPEST = 16


def read_xdmf(path: Path, step: int = -1) -> LocalMesh:
    """Grids that borrow the mesh add their attributes, and those that borrow its points tags."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BadFile(f"the XML is cut off or damaged ({error})") from error
    items = _Items(root, path)
    counts = [len(grid.findall("Grid")) for grid in root.iter("Grid") if _is_series(grid)]
    step = step_index(step, max(counts, default=0))
    grids = [grid for domain in root.iterfind("Domain") for grid in _grids(domain, step, _DEEPEST)]
    meshes = [
        (topology, geometry, grid)
        for grid in grids
        if (topology := grid.find(_TOPOLOGY)) is not None
        and (geometry := grid.find(_GEOMETRY)) is not None
    ]
    if len(meshes) != 1:
        raise BadFile(f"it has {len(meshes)} unstructured grids of their own, not one; {_CONVERT}")
    topology, geometry, own = meshes[0]
    mesh = LocalMesh(_points(items, geometry), _cells(items, topology), field_data=_groups(own))
    for grid in grids:
        if grid is own or grid.find(_TOPOLOGY) is None:
            _add_arrays(mesh, items, grid)
    check(mesh)
    for grid in grids:
        if grid is not own and (topology := grid.find(_TOPOLOGY)) is not None:
            tags = LocalMesh(mesh.points, _cells(items, topology))
            mesh = with_tags(mesh, check(_add_arrays(tags, items, grid)))
    if root.find(f"Domain/Information[@Value='{PRISM_ORDER}']") is not None:
        return mesh
    return upright(mesh, PRISMS)


def _add_arrays(mesh: LocalMesh, items: "_Items", grid: Element) -> LocalMesh:
    """A grid's attributes, and its sets of points and cells."""
    tables = {"node": mesh.point_data, "cell": mesh.cell_data, "grid": mesh.field_data}
    for attribute in grid.iterfind("Attribute"):
        centre = _option(attribute, "Center", default="node")
        if centre in tables and len(arrays := attribute.findall("DataItem")) == 1:
            values = items.read(arrays[0])
            is_column = values.shape[2:] == (1,)
            tables[centre][attribute.get("Name", "")] = values[..., 0] if is_column else values
    kinds = {"node": (mesh.point_sets, len(mesh.points)), "cell": (mesh.cell_sets, mesh.n_cells)}
    for element in grid.iterfind("Set[DataItem]"):
        name, kind = element.get("Name", ""), _option(element, "SetType", "Type", default="node")
        if kind not in kinds:
            raise BadFile(f"the {kind} set {name!r} is not supported; tag those sides in a grid")
        listed = items.read(element.findall("DataItem")[0], narrow=False).ravel()
        sets, count = kinds[kind]
        sets[name] = as_members(whole(listed, f"the set {name!r}"), f"the set {name!r}", count)
    return mesh


def _option(element: Element, *names: str, default: str = "") -> str:
    """An attribute that has several spellings, in lower case."""
    return next(filter(None, map(element.get, names)), default).strip().lower()


def _is_series(grid: Element) -> bool:
    return _option(grid, "CollectionType") == "temporal"


def _grids(parent: Element, step: int, depth: int) -> Iterator[Element]:
    children = parent.findall("Grid") if depth else []
    if children and _is_series(parent):
        children = [_with_latest_mesh(children[: step + 1])]
    for grid in children:
        yield grid
        yield from _grids(grid, step, depth - 1)


def _with_latest_mesh(steps: list[Element]) -> Element:
    """The last step. One that does not change its cells or its points refers to earlier ones."""
    grid = copy(steps[-1])
    for path in (_TOPOLOGY, _GEOMETRY):
        grid.extend([element for one in steps[::-1] for element in one.findall(path)][:1])
    return grid


@dataclass(frozen=True)
class _Items:
    """The arrays of a file, which are in its text or in files beside it."""

    root: Element
    index: Path

    def read(self, item: Element, narrow: bool = True) -> Array:
        """A `DataItem`. Text is made its stated type only if `narrow`: the default is float32."""
        item = self._target(item)
        if (kind := _option(item, "ItemType", "Type", default="uniform")) != "uniform":
            raise BadFile(f"data items of type {kind!r} are not supported; {_CONVERT}")
        form, text = _option(item, "Format", default="xml"), (item.text or "").strip()
        if form == "hdf":
            return self._hdf5(*text.rpartition(":")[::2])
        shape = [count_in(n.encode(), "Dimensions") for n in item.get("Dimensions", "").split()]
        kind = _option(item, "NumberType", "DataType", default="float")
        size = _option(item, "Precision", default="1" if "char" in kind else "4")
        if (
            form not in ("xml", "binary")
            or kind not in _KINDS
            or size not in [*"1248"[2 * (kind == "float") :]]
        ):
            raise BadFile(f"{form} data items of {kind} with precision {size} are not supported")
        dtype = np.dtype(_KINDS[kind] + size)
        if form == "xml":
            values = parse(text.encode(), float if kind == "float" else int, "a data item")
            values = narrowed(values, dtype, "a data item") if narrow else values
        else:
            values = self._binary(item, listed_in(self.index, text), dtype)[
                : math.prod(shape) if shape else None
            ]
        if shape and len(values) != math.prod(shape):
            raise BadFile(f"a data item has {len(values)} values, but the dimensions {shape}")
        return values.reshape(shape) if 0 < len(shape) <= _DEEPEST and len(values) else values

    def _target(self, item: Element) -> Element:
        for _ in range(_DEEPEST):
            if (reference := item.get("Reference")) is None:
                return item
            xpath = ((item.text or "") if reference == "XML" else reference).strip()
            try:
                target = self.root.find(xpath.replace("/Xdmf", ".", 1))
            except (SyntaxError, KeyError, TypeError):  # ElementTree knows only part of XPath
                target = None
            if target is None:
                raise BadFile(f"the reference {xpath[:80]!r} leads to no data item")
            item = target
        raise BadFile("its data items refer to each other")

    def _binary(self, item: Element, path: Path, dtype: np.dtype) -> Array:
        seek = count_in(item.get("Seek", "0").encode(), "Seek")
        order = ">" if _option(item, "Endian") == "big" else "<"
        with blame(path):
            read_head(path)
            count = max(path.stat().st_size - seek, 0) // dtype.itemsize
            return np.fromfile(path, order + dtype.str[1:], count, offset=seek).astype(dtype)

    def _hdf5(self, name: str, key: str) -> Array:
        try:
            import h5py
        except ImportError as error:
            raise missing_package("h5py") from error
        path = listed_in(self.index, name.strip())
        with blame(path):
            read_head(path)
            with h5py.File(path) as file:
                dataset = file.get(key.strip() or "/")
                if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biuf":
                    raise BadFile(f"it has no array of numbers named {key!r}")
                return np.atleast_1d(dataset[()])


def _points(items: _Items, geometry: Element) -> Array:
    kind = _option(geometry, "GeometryType", "Type", default="xyz")
    if kind not in _WIDTHS:
        raise BadFile(f"the geometry {kind.upper()} is not supported; {_CONVERT}")
    arrays = [items.read(item) for item in geometry.iterfind("DataItem")]
    # Writers that say XYZ of plane points give them two columns.
    width = arrays[0].shape[1] if arrays[0].ndim == 2 and _WIDTHS[kind] > 1 else _WIDTHS[kind]
    if len({array.size for array in arrays}) > 1 or not width or arrays[0].size % width:
        raise BadFile(f"the geometry's values do not make points of the type {kind.upper()}")
    return np.hstack([array.reshape(-1, width) for array in arrays])


def _cells(items: _Items, topology: Element) -> list[Block]:
    kind = _option(topology, "TopologyType", "Type")
    if kind != "mixed" and kind not in _TYPES:
        raise BadFile(f"the topology {kind!r} is not supported; {_CONVERT}")
    if topology.get("Order"):
        raise BadFile(f"a topology with its own Order is not supported; {_CONVERT}")
    values = whole(items.read(topology.findall("DataItem")[0], narrow=False), "the topology")
    base = count_in(topology.get("BaseOffset", "0").encode(), "BaseOffset")
    if kind == "mixed":
        return _mixed_cells(values.ravel(), base)
    stated = count_in(topology.get("NodesPerElement", "0").encode(), "NodesPerElement")
    width = stated or (values.shape[1] if values.ndim == 2 else node_count(_TYPES[kind]))
    if not width or values.size % width:
        raise BadFile(f"the topology's {values.size} values do not make whole cells")
    nodes = values.reshape(-1, width) - base
    return [Block(_TYPES[kind], nodes, np.arange(len(nodes)))]


def _groups(grid: Element) -> dict[str, Array]:
    """The names of physical groups, which meshio keeps as XML within `Information`."""
    try:
        return {
            entry.attrib["key"]: np.array([int(entry.text or ""), int(entry.attrib["dim"])])
            for entry in ElementTree.fromstring(grid.findtext("Information", ""))
        }
    except (ElementTree.ParseError, KeyError, ValueError):  # information of another kind
        return {}


def _mixed_cells(values: Array, base: int) -> list[Block]:
    blocks, at, n_cells = [], 0, 0
    while at < len(values):
        code = int(values[at])
        name = COUNTED.get(code) or xdmf_idx_to_meshio_type.get(code)
        if name is None:
            raise BadFile(f"XDMF cell type {code} is not supported; save the mesh as .vtu")
        lead = 1 + (code in COUNTED)
        width = int(values.take(at + 1, mode="clip")) if code in COUNTED else node_count(name) or 0
        if not 0 < width <= len(values) - at - lead:
            raise BadFile("the mixed topology ends in the middle of a cell")
        count = repeats(values[at:], lead + width, lead, len(values))
        starts = at + lead + (lead + width) * np.arange(count)
        positions = np.arange(n_cells, n_cells := n_cells + count)
        blocks.append(Block(name, windows(values, starts, width) - base, positions))
        at += count * (lead + width)
    return one_per_type(blocks)
