"""A mesh with a part for every point and every cell, given those of one kind."""

from dataclasses import dataclass, replace

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, run_starts
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells.incident import lowest_at_cells, lowest_at_points
from engpar_mesh_adapters.files.model.contents import Contents
from engpar_mesh_adapters.files.model.meshes import (
    FILE_ORDER,
    PART,
    check,
    file_positions,
    to_contents,
)
from engpar_mesh_adapters.files.parts.labels import as_labels, count_primary, selected
from engpar_mesh_adapters.files.support.source import BadFile

SOURCE_POSITION = "source_position"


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
    #: For each cell, the selected cell that it is or lies on; -1 for none.
    hosts: Array

    @staticmethod
    def of(
        mesh: meshio.Mesh,
        parts: ArrayLike,
        primary: str,
        most: int = MAX_LOCAL,
        cell_types: object = None,
    ) -> "Parted":
        """Check the arguments, and derive the other parts."""
        labels = as_labels(parts, count_primary(mesh, primary, cell_types), primary[:-1], most)
        contents = contents_of(mesh)
        is_cell = selected(mesh, cell_types)
        hosts = _hosts(contents, is_cell)
        cell_parts = np.zeros(contents.n_cells, np.int32)
        if primary == "points":
            for block in contents.blocks:
                cell_parts[block.positions] = lowest_at_cells(block.nodes, labels)
        else:
            cell_parts[is_cell] = labels
        cell_parts = np.where(hosts >= 0, cell_parts[hosts], cell_parts)
        if primary == "points":
            return Parted(contents, labels, cell_parts, hosts)
        labelled = ((block.nodes, cell_parts[block.positions]) for block in contents.blocks)
        point_parts = lowest_at_points(labelled, len(contents.points), unused=0)
        return Parted(contents, point_parts, cell_parts, hosts)


def _hosts(contents: Contents, is_cell: Array) -> Array:
    hosts = np.where(is_cell, np.arange(len(is_cell)), -1)
    if not is_cell.all():
        incidence, lower = contents.incidence(), np.flatnonzero(~is_cell)
        shared = (incidence[lower] @ incidence[is_cell].T).tocoo()
        order = np.lexsort((shared.col, -shared.data, shared.row))
        best = order[run_starts(shared.row[order])]
        hosts[lower[shared.row[best]]] = np.flatnonzero(is_cell)[shared.col[best]]
    return hosts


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
