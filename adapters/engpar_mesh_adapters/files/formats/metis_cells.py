"""Cell types and node orders for a METIS mesh, which names no types and allows any order.

All that is known of a cell is which of its nodes it shares with each neighbour.
"""

from functools import cache
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import Array, offsets_of
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.types import type_name

_PLANE = {1: "vertex", 2: "line", 3: "triangle", 4: "quad"}
_QUADRATIC_PLANE = {1: "vertex", 3: "line3", 6: "triangle6", 8: "quad8", 9: "quad9"}
_SHAPES = {"tetra": (4, 10), "pyramid": (5, 13, 14), "wedge": (6, 15, 18)}
_SHAPES["hexahedron"] = (8, 20, 27)
_SOLID = _PLANE | {n: type_name(shape, n) for shape, widths in _SHAPES.items() for n in widths}
#: The corners of a quadratic point, edge, face or solid with so many nodes.
_CORNERS = {1: 1, 3: 2, 6: 3, 8: 4, 9: 4, 10: 4, 13: 5, 14: 5, 15: 6, 18: 6, 20: 8, 27: 8}
_CELLS_SAMPLED = 2000
_CELLS_AT_ONCE = 1 << 14
_MOST_CORNERS = 8
# Comparing the cells round a node takes the square of their number, so hubs are left out.
_MOST_CELLS_AT_NODE = 256


def typed(tables: list[Array], n_points: int) -> list[tuple[str, Array]]:
    """For each table of cells of one width, its type and its nodes in an order that suits it."""
    names = _type_names(tables, n_points)
    types = [names.get(table.shape[1], "polygon") for table in tables]
    counts = [topology.corner_count(t) or n.shape[1] for t, n in zip(types, tables, strict=True)]
    if _has_stray_corners(tables, counts, n_points):
        is_inner = ~_corner_nodes(tables, n_points)
        tables = [_permuted(t, is_inner[t].argsort(axis=1, kind="stable")) for t in tables]
    corners = [table[:, :count] for table, count in zip(tables, counts, strict=True)]
    cells_at = _cells_at_nodes(corners, n_points)
    return [
        (name, np.hstack([_in_order(name, own, cells_at), table[:, own.shape[1] :]]))
        for name, table, own in zip(types, tables, corners, strict=True)
    ]


def _permuted(table: Array, columns: Array) -> Array:
    return np.take_along_axis(table, columns, axis=1)


def _cells_at_nodes(tables: list[Array], n_points: int) -> "csr_array[np.int32]":
    widths = np.concatenate([np.full(*table.shape) for table in tables])
    nodes = np.concatenate([table.ravel() for table in tables])
    marks = (np.bincount(nodes) <= _MOST_CELLS_AT_NODE)[nodes]
    incidence = csr_array((marks, nodes, offsets_of(widths)), (len(widths), n_points))
    incidence.sum_duplicates()
    incidence.eliminate_zeros()
    cells_at: csr_array[np.int32] = incidence.T.tocsr().astype(np.int32)
    return cells_at


def _shared(table: Array, cells_at: "csr_array[np.int32]") -> tuple[Array, Array]:
    """For each cell of the table and each cell that meets it: its row, and a bit per column."""
    count, width = table.shape
    bits = np.tile(1 << np.arange(width), count)
    rows = csr_array(
        (bits, table.ravel(), np.arange(count + 1) * width), (count, cells_at.shape[0])
    )
    meetings = (rows @ cells_at).tocoo()
    is_other = meetings.data != (1 << width) - 1
    return meetings.row[is_other], meetings.data[is_other]


def _type_names(tables: list[Array], n_points: int) -> dict[int, str]:
    """Linear plane cells share at most two nodes, and quadratic ones one or three."""
    widths = {table.shape[1] for table in tables}
    if max(widths) > max(_SOLID):
        return _PLANE
    cells_at = _cells_at_nodes(tables, n_points)
    samples = [table[:: len(table) // _CELLS_SAMPLED + 1] for table in tables]
    masks = {int(mask) for t in samples for mask in np.unique(_shared(t, cells_at)[1])}
    sizes = {mask.bit_count() for mask in masks}
    if max(sizes, default=0) < 3:
        return _PLANE
    is_wedge_column = widths == {6} and masks <= {0b000111, 0b111000}
    if sizes <= {1, 3} and widths <= _QUADRATIC_PLANE.keys() and not is_wedge_column:
        return _QUADRATIC_PLANE
    is_quadratic = 2 not in sizes and min(widths - {1, 3, 6, 8, 9}, default=0) >= 10
    names = _SOLID | _QUADRATIC_PLANE if is_quadratic else _SOLID
    return names if widths <= names.keys() else _PLANE


def _has_stray_corners(tables: list[Array], counts: list[int], n_points: int) -> bool:
    """Whether the first nodes of some quadratic cells cannot be their corners."""
    if all(table.shape[1] == count for table, count in zip(tables, counts, strict=True)):
        return False
    cells_at = _cells_at_nodes(tables, n_points)
    for table, count in zip(tables, counts, strict=True):
        for start in range(0, len(table), _CELLS_AT_ONCE):
            for mask in np.unique(_shared(table[start : start + _CELLS_AT_ONCE], cells_at)[1]):
                found = int(mask % (1 << count)).bit_count()
                if _CORNERS.get(int(mask).bit_count(), found) != found:
                    return True
    return False


def _corner_nodes(tables: list[Array], n_points: int) -> Array:
    """A mask of the nodes that serve as corners of quadratic cells.

    The cells round a node have in common one point, edge, face or cell, its closure, whose size
    says how many corners it has. Smaller closures supply some, and the node's peers the rest.
    """
    cells_at = _cells_at_nodes(tables, n_points)
    valences = np.diff(cells_at.indptr)
    together = (cells_at @ cells_at.T).tocoo()
    in_closure = together.data == valences[together.row]
    nodes, others = together.row[in_closure], together.col[in_closure]
    sizes = np.bincount(nodes, minlength=n_points)
    earlier_peers = nodes[(sizes[nodes] == sizes[others]) & (others < nodes)]
    turns = np.bincount(earlier_peers, minlength=n_points)
    is_corner: Array = sizes == 0  # hubs
    for size, wanted in _CORNERS.items():
        supplied = np.bincount(nodes[is_corner[others]], minlength=n_points)
        is_corner |= (sizes == size) & (turns < wanted - supplied)
    return is_corner


def _in_order(name: str, corners: Array, cells_at: "csr_array[np.int32]") -> Array:
    """The corners so that what a cell shares are its edges and faces; as listed, if they are."""
    width = corners.shape[1]
    if width < 4 or width > _MOST_CORNERS or name.startswith("tetra"):
        return corners
    ordered = corners.copy()
    for start in range(0, len(corners), _CELLS_AT_ONCE):
        cells = ordered[start : start + _CELLS_AT_ONCE]
        rows, masks = _shared(cells, cells_at)
        is_wrong = ~np.isin(masks, _sides(name, np.arange(width)[None]))
        if is_wrong.any():
            orders, is_side = _orders(name, width)
            meetings = csr_array((np.ones(len(rows), np.int16), (rows, masks)), (len(cells), 256))
            cells[:] = _permuted(cells, orders[(meetings @ is_side).argmax(axis=1)])
    return ordered


def _sides(name: str, orders: Array) -> Array:
    """For each order of the columns, the masks of the corners, edges and faces that it gives."""
    width = orders.shape[1]
    points = [(corner,) for corner in range(width)]
    sides = {*points, *topology.edges(name, width), *topology.faces(name, width)}
    return np.column_stack([(1 << orders[:, side]).sum(axis=1) for side in sorted(sides)])


@cache
def _orders(name: str, width: int) -> tuple[Array, Array]:
    """The orders that give different cells, the plain one first; and their sides, by mask."""
    orders = np.array(list(permutations(range(width))))
    sides = np.sort(_sides(name, orders), axis=1)
    firsts = np.sort(np.unique(sides, axis=0, return_index=True)[1])
    is_side = np.zeros((1 << _MOST_CORNERS, len(firsts)), np.int16)
    is_side[sides[firsts], np.arange(len(firsts))[:, None]] = 1
    return orders[firsts], is_side
