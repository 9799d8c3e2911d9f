"""Cells as rectangular blocks of checked node indices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engpar_mesh.parallel.arguments import as_array, as_integers
from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.polyhedra import Polyhedra, by_length, rows_of_lists
from engpar_mesh_adapters.cells.types import node_count


@dataclass(frozen=True)
class CheckedBlock:
    """Cells of one type and node count. Nodes count from 0, and may share the caller's memory."""

    cell_type: str
    nodes: Array
    #: Where the cells were in the caller's block, if that had to be split by node count.
    positions: Array | None = None
    #: For polyhedra: each cell's faces, whose corners index its row of `nodes`.
    faces: Polyhedra | None = None

    @property
    def width(self) -> int:
        return int(self.nodes.shape[1])


def read_blocks(cell_type: str, data: Any, point_count: int, index_base: int) -> list[CheckedBlock]:
    """Check one of the caller's blocks. Polygons and polyhedra may differ in size within it."""
    name = f"the {cell_type} connectivity"

    def checked(nodes: object) -> Array:
        return _from_zero(as_integers(nodes, name), name, point_count, index_base)

    shape = topology.shape(cell_type)
    try:
        if shape == "polyhedron":
            cells = Polyhedra.of(data)
            return _polyhedra(cell_type, replace(cells, corners=checked(cells.corners)))
        if shape == "polygon" and getattr(data, "ndim", 1) != 2:
            offsets, corners = rows_of_lists(data)
            _check_rings(offsets, "polygon")
            groups = by_length(offsets, checked(corners))
            return [CheckedBlock(cell_type, nodes, rows) for rows, nodes in groups]
    except TypeError as error:
        raise InputError(
            f"{name} is not nested properly: a polygon is a list of nodes, and a polyhedron a "
            "list of polygons"
        ) from error
    nodes = as_array(data, name)
    fixed, least = node_count(cell_type), topology.corner_count(cell_type) or 3
    if nodes.ndim != 2 or nodes.shape[1] < least or fixed not in (None, nodes.shape[1]):
        raise InputError(
            f"{name} has shape {nodes.shape}, but needs a row of {fixed or f'at least {least}'} "
            "nodes per cell"
        )
    return [CheckedBlock(cell_type, checked(nodes.ravel()).reshape(nodes.shape))]


def _from_zero(nodes: Array, name: str, point_count: int, index_base: int) -> Array:
    nodes = nodes - index_base if index_base else nodes
    unsigned = nodes.view(f"u{nodes.itemsize}")  # so that one pass finds negative nodes too
    if len(nodes) and unsigned.max() >= point_count:
        counts_from_one = index_base == 0 and nodes.min() >= 1 and nodes.max() == point_count
        raise InputError(
            f"{name} is out of range: it names point "
            f"{listing(distinct(nodes[unsigned >= point_count]) + index_base)}, but the "
            f"{point_count} points are numbered from {index_base}; "
            + ("pass index_base=1" if counts_from_one else "index the mesh's own points")
        )
    return nodes


def _check_rings(offsets: Array, noun: str) -> None:
    if (least := np.diff(offsets).min(initial=3)) < 3:
        raise InputError(f"a {noun} has {least} nodes, but needs at least 3")


def _polyhedra(cell_type: str, cells: Polyhedra) -> list[CheckedBlock]:
    if np.diff(cells.face_offsets).min(initial=1) < 1:
        raise InputError(f"a {cell_type} has no faces")
    _check_rings(cells.corner_offsets, "polyhedron's face")
    groups = list(cells.by_node_count())
    _check_rings(np.array([0, groups[0][1].shape[1]]), "polyhedron")
    return [
        CheckedBlock(cell_type, nodes, rows if len(groups) > 1 else None, faces)
        for rows, nodes, faces in groups
    ]
