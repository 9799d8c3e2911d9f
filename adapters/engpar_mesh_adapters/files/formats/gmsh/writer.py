"""Writing binary MSH 2.2. meshio's writer has no partition tags, and renumbers the nodes."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, distinct, repeated, stable_order
from engpar_mesh_adapters.cells.meshio_internals import meshio_to_gmsh_type
from engpar_mesh_adapters.files.formats.gmsh.model import (
    ELEMENT_TAGS,
    GEOMETRICAL,
    NODE_TAGS,
    PHYSICAL,
    in_meshio_order,
)
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.support.storable import as_table, in_space
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.encoding import group_tag
from engpar_mesh_adapters.model.mesh import PART, LocalMesh

_NOT_VIEWS = (NODE_TAGS, ELEMENT_TAGS, PHYSICAL, GEOMETRICAL, "gmsh:dim_tags")

#: By the dimension and tag of a physical group: its name and its cells.
_Groups = dict[tuple[int, int], tuple[str, Array]]


def write_gmsh(path: Path, mesh: LocalMesh) -> None:
    """Cell sets become physical groups, the cell data "part" partitions, and other data views."""
    node_tags = _tags(mesh.point_data.get(NODE_TAGS), len(mesh.points))
    element_tags = _tags(mesh.cell_data.get(ELEMENT_TAGS), mesh.n_cells)
    groups = _groups(mesh)
    names = [
        f'{dimension} {tag} "{_checked(name)}"\n'
        for (dimension, tag), (name, _) in groups.items()
        if name != f"physical:{dimension}:{tag}"
    ]
    with path.open("wb") as file:
        _write_section(file, "MeshFormat", "2.2 1 8", np.array([1], "<i4"))
        file.write(f"$PhysicalNames\n{len(names)}\n{''.join(names)}$EndPhysicalNames\n".encode())
        _write_section(file, "Nodes", len(node_tags), _records(node_tags, in_space(mesh.points)))
        _write_section(file, "Elements", *_elements(mesh, groups, node_tags, element_tags))
        cell_data = {name: rows for name, rows in mesh.cell_data.items() if name != PART}
        _write_views(file, "NodeData", mesh.point_data, node_tags)
        _write_views(file, "ElementData", cell_data, element_tags)


def _tags(stored: Array | None, count: int) -> Array:
    """The mesh's own tags where this format can hold them, and otherwise 1, 2, ..."""
    if stored is None or stored.ndim > 1 or stored.dtype.kind not in "iu" or len(repeated(stored)):
        return np.arange(1, count + 1)
    fits = stored.min(initial=1) > 0 and stored.max(initial=0) < MAX_LOCAL // 2
    return stored if fits else np.arange(1, count + 1)


def _checked(name: str) -> str:
    if '"' in name or not name.isprintable():
        raise BadFile(f"Gmsh cannot hold the name {name!r}; rename it, or write .vtu")
    return name


def _groups(mesh: LocalMesh) -> _Groups:
    dimensions = mesh.dimensions()
    tags = {name: group_tag(mesh, name) for name in mesh.cell_sets}
    stored = mesh.cell_data.get(PHYSICAL, np.zeros(mesh.n_cells, int)).ravel().astype(int)
    highest = max([int(stored.max(initial=0)), *(tag or 0 for tag in tags.values())])
    groups: _Groups = {}
    for number, (name, members) in enumerate(mesh.cell_sets.items(), highest + 1):
        for dimension in distinct(dimensions[members]).tolist():
            groups[dimension, tags[name] or number] = (
                name,
                members[dimensions[members] == dimension],
            )
    named = {
        (int(entry[1]), int(entry[0])): name
        for name, entry in mesh.field_data.items()
        if np.shape(entry) == (2,) and group_tag(mesh, name)
    }
    for key in distinct(stored[stored > 0] * 4 + dimensions[stored > 0]).tolist():
        tag, dimension = divmod(key, 4)
        if (dimension, tag) not in groups:
            name = named.get((dimension, tag), f"physical:{dimension}:{tag}")
            groups[dimension, tag] = (
                name,
                np.flatnonzero((stored == tag) & (dimensions == dimension)),
            )
    return groups


def _listings(groups: _Groups, count: int) -> tuple[Array, Array]:
    """The cell and the physical tag of each record: a cell has one for each of its groups."""
    grouped = joined([cells for _, cells in groups.values()])
    tags = joined([np.full(len(cells), tag) for (_, tag), (_, cells) in groups.items()])
    loose = np.flatnonzero(np.bincount(grouped, minlength=count) == 0)
    cells, tags = np.r_[grouped, loose], np.r_[tags, np.zeros_like(loose)]
    order = stable_order(cells)
    return cells[order], tags[order]


def _elements(
    mesh: LocalMesh, groups: _Groups, node_tags: Array, element_tags: Array
) -> tuple[int, Array]:
    cells, physical = _listings(groups, mesh.n_cells)
    numbers, is_repeat = element_tags[cells], np.diff(cells, prepend=-1) == 0
    numbers[is_repeat] = element_tags.max(initial=0) + 1 + np.arange(is_repeat.sum())
    # Gmsh gives all elements of an entity the same groups, so each group needs an entity.
    entities = mesh.cell_data.get(GEOMETRICAL, _entities(groups, mesh.n_cells)).ravel()
    tags = [physical, entities[cells]]
    if PART in mesh.cell_data:
        tags += [np.ones(len(cells), int), mesh.cell_data[PART][cells] + 1]
    headers = np.column_stack(
        [0 * cells, np.ones_like(cells), 0 * cells + len(tags), numbers, *tags]
    )
    widths, rows = np.zeros((2, mesh.n_cells), np.int64)
    for block in mesh.blocks:
        widths[block.positions], rows[block.positions] = block.nodes.shape[1], np.arange(len(block))
    lengths = widths[cells] + headers.shape[1]
    starts, words = np.cumsum(lengths) - lengths, np.empty(lengths.sum(), "<i4")
    for block in mesh.blocks:
        if block.type not in meshio_to_gmsh_type:
            raise BadFile(f"Gmsh has no element type for {block.type}; write .vtu instead")
        at = np.flatnonzero(np.isin(cells, block.positions, kind="table"))
        columns = in_meshio_order(block.type, np.arange(block.nodes.shape[1])[None])[0].argsort()
        table = np.column_stack([headers[at], node_tags[block.nodes[rows[cells[at]]][:, columns]]])
        table[:, 0] = meshio_to_gmsh_type[block.type]
        words[starts[at, None] + np.arange(table.shape[1])] = table
    return len(cells), words


def _entities(groups: _Groups, count: int) -> Array:
    """A number from 1 for each combination of groups."""
    combinations, unused = np.zeros(count, np.int64), 1
    for _, cells in groups.values():
        before, places = np.unique(combinations[cells], return_inverse=True)
        combinations[cells] = unused + places
        unused += len(before)
    return combinations + 1


def _records(tags: Array, values: Array) -> Array:
    records = np.empty(len(tags), [("tag", "<i4"), ("values", "<f8", values.shape[1:])])
    records["tag"], records["values"] = tags, values
    return records


def _write_section(file: BinaryIO, name: str, header: object, data: Array) -> None:
    file.write(f"${name}\n{header}\n".encode() + data.tobytes() + f"\n$End{name}\n".encode())


def _write_views(file: BinaryIO, section: str, data: dict[str, Array], tags: Array) -> None:
    for name, values in data.items():
        if name not in _NOT_VIEWS:
            table = as_table(name, values)
            width = table.shape[1] if table.ndim == 2 else 1
            header = f'1\n"{_checked(name)}"\n1\n0\n3\n0\n{width}\n{len(tags)}'
            _write_section(file, section, header, _records(tags, table))
