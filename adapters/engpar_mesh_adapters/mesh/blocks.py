"""Cells as rectangular blocks of checked node indices."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from engpar_mesh.parallel.arguments import as_array, as_integers
from engpar_mesh.parallel.arrays import (
    Array,
    distinct,
    offsets_of,
    row_of_entries,
    take_rows,
)
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.types import node_count


@dataclass(frozen=True)
class CheckedBlock:
    """Cells of one type and node count. Nodes count from 0, and may share the caller's memory."""

    cell_type: str
    nodes: Array
    #: Where the cells were in the caller's block, if that had to be split by node count.
    positions: Array | None = None
    #: For polyhedra, per corner count: the row of each face's cell, and the face's corners.
    faces: tuple[tuple[Array, Array], ...] = ()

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
            faces = [face for cell in data for face in cell]
            cell_of_face = row_of_entries(_offsets(data))
            return _polyhedra(cell_type, cell_of_face, _offsets(faces), checked(_flat(faces)))
        if shape == "polygon" and getattr(data, "ndim", 1) != 2:
            groups = _by_length(_offsets(data), checked(_flat(data)), "polygon")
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


def _offsets(lists: Any) -> Array:
    return offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))


def _flat(lists: Any) -> Array:
    return np.concatenate([np.empty(0, np.int8), *(nodes for nodes in lists if len(nodes))])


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


def _by_length(offsets: Array, values: Array, noun: str) -> Iterator[tuple[Array, Array]]:
    lengths = np.diff(offsets)
    for length in distinct(lengths):
        if length < 3:
            raise InputError(f"a {noun} has {length} nodes, but needs at least 3")
        rows = np.flatnonzero(lengths == length)
        yield rows, take_rows(offsets, values, rows)[1].reshape(-1, length)


def _polyhedra(
    cell_type: str, cell_of_face: Array, offsets: Array, corners: Array
) -> list[CheckedBlock]:
    """A polyhedron's nodes are its faces' corners, in order of first appearance."""
    cells = cell_of_face[row_of_entries(offsets)]
    firsts = np.sort(np.unique((cells.astype(np.int64) << 32) | corners, return_index=True)[1])
    faces = list(_by_length(offsets, corners, "polyhedron's face"))
    node_offsets = offsets_of(np.bincount(cells[firsts]))
    blocks = []
    for rows, nodes in _by_length(node_offsets, corners[firsts], "polyhedron"):
        ours = [(np.isin(cell_of_face[at], rows), cell_of_face[at], rings) for at, rings in faces]
        sides = [(np.searchsorted(rows, cell[keep]), rings[keep]) for keep, cell, rings in ours]
        blocks.append(CheckedBlock(cell_type, nodes, rows, tuple(sides)))
    return blocks
