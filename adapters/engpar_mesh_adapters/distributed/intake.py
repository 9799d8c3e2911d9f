"""From a piece of the caller's mesh to a stock of rows. All is collective."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, chunks, offsets_of, row_of_entries, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.distributed.stock import FACE_CORNERS, FACE_SIZES, Ragged, Rows, Stock
from engpar_mesh_adapters.mesh.entities import Sides, derive_sides, slot_counts
from engpar_mesh_adapters.mesh.holding import Holding
from engpar_mesh_adapters.mesh.piece import Cells


def type_name(cell_type: str) -> str:
    """Polyhedra are one type, however many points they have."""
    return "polyhedron" if topology.shape(cell_type) == "polyhedron" else cell_type


def linked_sides(holding: Holding, kind: str) -> tuple[list[Sides], Ragged]:
    """The piece's faces or edges, and each cell's in its own order, as rows of them all."""
    cells = holding.piece.topology
    offsets = offsets_of(_joined([slot_counts(block, kind) for block in cells.blocks]))
    sides, cell_of_slots = (
        derive_sides(cells, holding.points, kind, offsets),
        row_of_entries(offsets),
    )
    rows, count = np.full(offsets[-1], -1, np.int32), 0
    for at, some in enumerate(sides):
        slots = some.cells()[1]
        rows[slots] = np.cumsum(some.starts, dtype=np.int32) + (count - 1)
        sides[at] = replace(some, cell_rows=take(cell_of_slots, slots), order=None)
        count += len(some.ids)
    if rows.min(initial=0) < 0:  # collapsed sides
        offsets = offsets_of(np.bincount(cell_of_slots[rows >= 0], minlength=cells.count))
        rows = rows[rows >= 0]
    return sides, (offsets, rows)


def stock_of(
    holding: Holding, sides: dict[str, tuple[list[Sides], Ragged]], names: list[str], first_id: int
) -> Stock:
    """Without data. The holding has been prepared, so its cells have their ids."""
    piece, cells = holding.piece, holding.piece.topology
    types = cells.per_block(
        [names.index(type_name(one.cell_type)) for one in cells.blocks], np.uint16
    )
    links = {"points": (cells.offsets, cells.pins)} | {kind: one[1] for kind, one in sides.items()}
    if "polyhedron" in names:
        links |= _polyhedra(cells)
    stock = {
        "cells": Rows(piece.cells.ids, {"types": types}, links=links),
        "points": Rows(piece.points.ids, {"coords": piece.points.columns["coords"]}),
    }
    for kind, (found, _) in sides.items():
        stock[kind] = Rows(_joined([some.ids for some in found], np.int64) + first_id)
    ends = [_cells_beside(holding, some) for some in sides["faces"][0]]
    stock["faces"].columns["cells"] = np.concatenate([np.empty((0, 2), np.int64), *ends])
    return stock


def periodic_pairs(comm: Comm, pairs: Array, faces: Rows) -> tuple[Array, Array]:
    """On every rank, the pairs that the holders know, and the cell of each face in them."""
    pairs = allgather_rows(comm, pairs if comm.rank == comm.lowest_rank(len(pairs)) else pairs[:0])
    rows, cells = faces.index.find(pairs.ravel()), np.full(pairs.size, np.iinfo(np.int64).min)
    cells[rows >= 0] = faces.columns["cells"][rows[rows >= 0], 0]
    return pairs, comm.allreduce(cells, "max").reshape(-1, 2)


def _cells_beside(holding: Holding, faces: Sides) -> Array:
    """The lowest and the highest id among each face's cells, on any rank."""
    (counts, rows), ids = faces.cells(), holding.piece.cells.ids
    firsts, ends = np.flatnonzero(faces.starts), np.empty((len(counts), 2), np.int64)
    if counts.max(initial=0) > 2:
        for column, extreme in zip(ends.T, (np.minimum, np.maximum), strict=True):
            column[:] = extreme.reduceat(take(ids, rows), firsts)
    else:
        for chunk in chunks(len(counts)):
            at = firsts[chunk]
            one, other = ids.take(rows.take(at)), ids.take(rows.take(at + counts[chunk] - 1))
            ends[chunk, 0], ends[chunk, 1] = np.minimum(one, other), np.maximum(one, other)
    if holding.points.comm.size > 1:
        is_shared = holding.points.directory.copy_counts > 1
        near = np.flatnonzero(take(is_shared, faces.corners[:, 0]))
        directory = Directory(holding.comm, faces.ids[near])
        ends[near, 0] = directory.combine(ends[near, 0], "min")
        ends[near, 1] = directory.combine(ends[near, 1], "max")
    return ends


def _polyhedra(cells: Cells) -> dict[str, Ragged]:
    listed = [block.faces for block in cells.blocks if block.faces is not None]

    def offsets(kind: str) -> Array:
        counts = [slot_counts(one, kind) * (one.faces is not None) for one in cells.blocks]
        return offsets_of(_joined(counts))

    return {
        FACE_SIZES: (offsets("faces"), _joined([np.diff(one.corner_offsets) for one in listed])),
        FACE_CORNERS: (offsets("edges"), _joined([one.corners for one in listed])),
    }


def _joined(arrays: list[Array], dtype: type = np.int32) -> Array:
    return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype)
