"""A piece's edges of each type, with its primary entities as pins."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.graph.matrices import pin_matrix
from engpar_mesh.graph.table import EdgeTable, concatenate
from engpar_mesh.parallel.arrays import (
    Array,
    is_increasing,
    offsets_of,
    run_starts,
    stable_order,
    take,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.entities import SIDE_NAMES, Sides
from engpar_mesh_adapters.mesh.piece import Piece


def cells_on_points(piece: Piece, cell_types: list[str], name: str) -> EdgeTable:
    """All the cells, or those of the type that `name` is."""
    cells = piece.topology
    kinds = cells.per_block([cell_types.index(one.cell_type) for one in cells.blocks], np.uint16)
    columns = {"weights": piece.cells.columns["weights"], "kinds": kinds}
    table = EdgeTable(name, piece.cells.ids, cells.offsets, cells.pins, columns, tuple(cell_types))
    if name == "cells":
        return table
    is_wanted = np.array([topology.is_named(kind, name) for kind in cell_types], bool)
    return table.select(np.flatnonzero(is_wanted[kinds]))


def sides_on_points(sides: list[Sides], name: str, first_id: int) -> EdgeTable:
    """Mesh edges or faces, with their corners as pins."""
    counts = [len(one.ids) for one in sides]
    widths = np.repeat(np.array([one.corners.shape[1] for one in sides], np.int32), counts)
    ids = _joined([one.ids for one in sides], np.int64) + first_id
    pins = _joined([one.corners.ravel() for one in sides], np.int32)
    kinds = np.minimum(widths, len(SIDE_NAMES)).astype(np.uint8) - 1
    columns: dict[str, Array] = {"weights": np.ones(len(ids)), "kinds": kinds}
    return EdgeTable(name, ids, offsets_of(widths), pins, columns, SIDE_NAMES)


def sides_on_cells(
    comm: Comm, piece: Piece, sides: list[Sides], name: str, first_id: int
) -> EdgeTable:
    """Mesh edges or faces, with the cells held here as pins. Collective, to agree on a width."""
    table = sides_on_points(sides, name, first_id)
    width = int(comm.allreduce(max((one.corners.shape[1] for one in sides), default=1), "max"))
    corners, start = np.empty((len(table.ids), width), np.int64), 0
    for one in sides:
        padded = np.minimum(np.arange(width), one.corners.shape[1] - 1)
        block = corners[start : start + len(one.ids)]
        take(piece.points.ids, one.corners.take(padded, axis=1).ravel(), out=block.ravel())
        start += len(one.ids)
    uses = [one.cells() for one in sides]
    offsets = offsets_of(_joined([counts for counts, _ in uses], np.int32))
    offsets, pins = _tidy(offsets, _joined([cells for _, cells in uses], np.int32), piece.cells.ids)
    return replace(table, offsets=offsets, pins=pins, columns=table.columns | {"corners": corners})


def with_pairs_joined(holders: Comm, table: EdgeTable, pairs: Array, pin_ids: Array) -> EdgeTable:
    """Each pair of faces as the first of them, with the pins of both that are held. Collective."""
    places = IdIndex(pairs.ravel()).find(table.ids)
    rows = np.flatnonzero(places >= 0)
    paired, pair_of = table.select(rows), places[rows] // 2
    # A rank may hold only the second face, and so must be told the first one's columns.
    leading = np.flatnonzero(places[rows] % 2 == 0)
    _, sources = np.unique(allgather_rows(holders, pair_of[leading]), return_index=True)
    columns = {
        name: allgather_rows(holders, column[leading])[sources[pair_of]]
        for name, column in paired.columns.items()
    }
    merged = united(replace(paired, ids=pairs[pair_of, 0], columns=columns), pin_ids)
    return concatenate([table.select(np.flatnonzero(places < 0)), merged])


def united(table: EdgeTable, pin_ids: Array) -> EdgeTable:
    """One edge for the rows of each id, with all their pins in ascending id order."""
    table = table.select(stable_order(table.ids))
    firsts = np.flatnonzero(run_starts(table.ids))
    offsets, pins = _tidy(table.offsets[np.append(firsts, len(table.ids))], table.pins, pin_ids)
    columns = {name: column[firsts] for name, column in table.columns.items()}
    return replace(table, ids=table.ids[firsts], offsets=offsets, pins=pins, columns=columns)


def points_on_cells(piece: Piece) -> EdgeTable:
    """The points that are used, with the cells held here as pins."""
    points, users = piece.points, _nodes(piece).tocsc()
    offsets, pins = _tidy(users.indptr, users.indices, piece.cells.ids)
    table = EdgeTable("points", points.ids, offsets, pins, dict(points.columns))
    is_used = np.diff(offsets) > 0
    return table if is_used.all() else table.select(np.flatnonzero(is_used))


def centroids(piece: Piece) -> Array:
    """The mean of each cell's distinct nodes."""
    nodes, coords = _nodes(piece).copy(), piece.points.columns["coords"]
    nodes.sum_duplicates()
    return np.asarray(nodes @ coords / np.diff(nodes.indptr)[:, None])


def _joined(arrays: list[Array], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *arrays])


def _nodes(piece: Piece) -> csr_array[Any]:
    table = EdgeTable(None, piece.cells.ids, piece.topology.offsets, piece.topology.pins, {})
    return pin_matrix(table, len(piece.points.ids))


def _tidy(offsets: Array, cells: Array, cell_ids: Array) -> tuple[Array, Array]:
    """The CSR rows with their cells distinct and in ascending id order. Takes over its arrays."""
    by_id = None if is_increasing(cell_ids) else stable_order(cell_ids).astype(np.int32)
    ordinals = cells if by_id is None else take(stable_order(by_id).astype(np.int32), cells)
    shape = len(offsets) - 1, len(cell_ids)
    matrix = csr_array((np.ones(len(cells), bool), ordinals, offsets), shape)
    matrix.sum_duplicates()
    return matrix.indptr, matrix.indices if by_id is None else take(by_id, matrix.indices)
