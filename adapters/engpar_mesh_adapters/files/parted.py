"""A mesh with a part for every point and every cell, given those of one kind."""

from dataclasses import dataclass, replace

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, run_starts
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.files.contents import Contents, in_3d
from engpar_mesh_adapters.files.labels import as_labels, count_primary
from engpar_mesh_adapters.files.meshes import FILE_ORDER, PART, check, file_positions, to_contents
from engpar_mesh_adapters.files.source import BadFile

SOURCE_POSITION = "source_position"
_SET_PREFIX = "set:"
_TAGS = ("gmsh:physical", "su2:tag")


def contents_of(mesh: meshio.Mesh) -> Contents:
    """A caller's mesh, checked. Its cells' positions count block by block."""
    count_primary(mesh, "points")
    try:
        contents = check(to_contents(mesh))
    except BadFile as error:
        raise InputError(f"the mesh is not valid: {error}") from error
    contents.cell_data.pop(FILE_ORDER, None)
    return contents


@dataclass(frozen=True)
class Parted:
    """Whichever kind is not primary takes the lowest part among what it touches."""

    contents: Contents
    point_parts: Array
    cell_parts: Array
    #: For each cell, the cell of the highest dimension that it is or lies on; -1 for none.
    hosts: Array

    @staticmethod
    def of(mesh: meshio.Mesh, parts: ArrayLike, primary: str, most: int = MAX_LOCAL) -> "Parted":
        """Check the arguments, and derive the other parts."""
        labels = as_labels(parts, count_primary(mesh, primary), primary[:-1], most)
        contents = contents_of(mesh)
        highest = contents.highest_cells()
        hosts = _hosts(contents, highest)
        cell_parts = np.zeros(contents.n_cells, np.int32)
        if primary == "points":
            for block in contents.blocks:
                cell_parts[block.positions] = labels[block.nodes].min(axis=1)
        else:
            cell_parts[highest] = labels
        cell_parts = np.where(hosts >= 0, cell_parts[hosts], cell_parts)
        point_parts = labels if primary == "points" else _lowest_at_points(contents, cell_parts)
        return Parted(contents, point_parts, cell_parts, hosts)


def _hosts(contents: Contents, highest: Array) -> Array:
    hosts = np.where(highest, np.arange(len(highest)), -1)
    if not highest.all():
        incidence, lower = contents.incidence(), np.flatnonzero(~highest)
        shared = (incidence[lower] @ incidence[highest].T).tocoo()
        order = np.lexsort((shared.col, -shared.data, shared.row))
        best = order[run_starts(shared.row[order])]
        hosts[lower[shared.row[best]]] = np.flatnonzero(highest)[shared.col[best]]
    return hosts


def _lowest_at_points(contents: Contents, cell_parts: Array) -> Array:
    lowest = np.full(len(contents.points), MAX_LOCAL, np.int32)
    for block in contents.blocks:
        parts = np.repeat(cell_parts[block.positions], block.nodes.shape[1])
        np.minimum.at(lowest, block.nodes.ravel(), parts)
    lowest[lowest == MAX_LOCAL] = 0
    return lowest


def with_parts(contents: Contents, points: Array | None, cells: Array | None) -> Contents:
    """The contents with these as their only data "part"."""

    def replaced(data: dict[str, Array], parts: Array | None) -> dict[str, Array]:
        others = {name: values for name, values in data.items() if name != PART}
        return others if parts is None else {PART: parts} | others

    return replace(
        contents,
        point_data=replaced(contents.point_data, points),
        cell_data=replaced(contents.cell_data, cells),
    )


def with_source_positions(contents: Contents, mesh: meshio.Mesh) -> Contents:
    """For output in block order: where each cell was in the mesh's source file, if elsewhere."""
    if FILE_ORDER not in mesh.cell_data:
        return contents
    return replace(contents, cell_data=contents.cell_data | {SOURCE_POSITION: file_positions(mesh)})


def with_sets_as_data(contents: Contents) -> Contents:
    """For formats that have no sets: a flag "set:NAME" for each that no array of tags shows."""

    def flags(sets: dict[str, Array], count: int) -> dict[str, Array]:
        return {
            _SET_PREFIX + name: (np.bincount(members, minlength=count) > 0).astype(np.uint8)
            for name, members in sets.items()
        }

    tags = [contents.cell_data[name] for name in _TAGS if name in contents.cell_data]
    untagged = {
        name: members
        for name, members in contents.cell_sets.items()
        if not any((values[members] == group_tag(contents, name)).all() for values in tags)
    }
    return replace(
        contents,
        point_data=contents.point_data | flags(contents.point_sets, len(contents.points)),
        cell_data=contents.cell_data | flags(untagged, contents.n_cells),
        point_sets={},
        cell_sets={},
    )


def group_tag(contents: Contents, name: str) -> int | None:
    """The number of the physical group or marker of this name."""
    entry = np.asarray(contents.field_data.get(name, ()))
    if entry.shape == (2,) and entry.dtype.kind in "iu":
        return int(entry[0])
    kind, _, number = name.rpartition(":")
    return int(number) if kind.startswith("physical:") and number.isdecimal() else None


def as_table(name: str, values: Array) -> Array:
    """Data as plain numbers in one or more columns, under a name that any format can hold."""
    if not isinstance(name, str) or not name.isprintable():
        raise BadFile(f"the data name {name!r} is not printable text; rename it")
    if values.dtype.kind not in "biuf":
        raise BadFile(f"the data {name!r} holds {values.dtype}, not real numbers; remove it")
    kind, size = values.dtype.kind, values.dtype.itemsize
    dtype = {"b": "u1", "f": "f4" if size <= 4 else "f8"}.get(kind, f"{kind}{size}")
    shape = (len(values), int(np.prod(values.shape[1:])))
    table = values.astype("<" + dtype, copy=False).reshape(shape)
    return table[:, 0] if shape[1] == 1 else table


def in_space(points: Array) -> Array:
    """Three coordinates for each point."""
    if points.shape[1] == 0 and len(points):
        raise BadFile("the mesh has no coordinates, so write a label file or .bgd instead")
    return in_3d(points if points.dtype == np.float32 else points.astype(np.float64))
