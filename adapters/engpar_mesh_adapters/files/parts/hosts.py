"""Which entries of a mesh or a slice are cells, and what touches what. All is collective."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, distinct_pairs, take, take_rows
from engpar_mesh.parallel.ragged import Ragged
from engpar_mesh_adapters.files.building.slices import highest_dimension, used_points
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.model.blocks import Block, Csr, connectivity
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.selection import (
    NOBODY,
    cell_mask,
    default_cells,
    element_types,
    lowest_incident,
    named_cells,
    nearest,
)


def cells_among(ranks: Ranks, mesh: LocalMesh, cell_types: object = None) -> Array:
    """Marks the entries that `from_mesh` takes as cells."""
    if ranks.size == 1:
        return cell_mask(mesh, cell_types)
    if cell_types is not None:
        present = ranks.union(block.type for block in mesh.blocks)
        return named_cells(mesh, cell_types, present, ranks.union(element_types(mesh)))

    def lie_anywhere(cells: Csr, dimensions: Array, rings: Csr, own: Array) -> Array:
        lies = np.zeros(len(own), bool)
        for dimension in ranks.union(np.unique(own).tolist()):
            some = take_rows(*rings, rows := np.flatnonzero(own == dimension))
            lies[rows] = _nearest(ranks, len(mesh.points), cells, dimensions > dimension, some)[1]
        return lies

    return default_cells(mesh, highest_dimension(ranks, mesh.blocks), lie_anywhere)


def hosts(ranks: Ranks, mesh: LocalMesh, is_cell: Array) -> Array:
    """For each entry, the position of the cell that it is or lies on; -1 if it touches none."""
    found = np.where(is_cell, ranks.slab(len(is_cell)).positions(), -1)
    if ranks.any(not is_cell.all()):
        nodes = connectivity(mesh.blocks)
        others = take_rows(*nodes, np.flatnonzero(~is_cell))
        found[~is_cell] = _nearest(ranks, len(mesh.points), nodes, is_cell, others)[0]
    return found


def _nearest(
    ranks: Ranks, n_points: int, cells: Csr, is_allowed: Array, others: Csr
) -> tuple[Array, Array]:
    """`nearest` among the cells of all ranks. Each of the others' points learns its cells."""
    if ranks.size == 1:
        return nearest(cells, is_allowed, others)
    points, first = ranks.slab(n_points), ranks.slab(len(is_allowed)).first
    wanted, corners = dense_ranks(others[1])
    is_wanted = np.zeros(n_points, bool)
    is_wanted[points.members(wanted)] = True
    used, nodes = dense_ranks(cells[1])
    uses = np.flatnonzero(take(points.fetch(is_wanted, used), nodes))
    rows = cells[0].searchsorted(uses, "right") - 1
    rows, at = distinct_pairs(rows[is_allowed[rows]], cells[1][uses[is_allowed[rows]]])
    at, positions = points.deliver(at, rows + np.int64(first))
    around = points.fetch(Ragged.grouped(positions, at, n_points), wanted)
    near, rows = dense_ranks(around.values)
    theirs = Ragged.grouped(around.rows, rows, len(near))
    found, has_all = nearest(
        (theirs.offsets, theirs.values), np.ones(len(near), bool), (others[0], corners)
    )
    return np.append(near, -1)[found], has_all


def lowest_touching(
    ranks: Ranks, blocks: list[Block], labels: Array, n_points: int, kind: str
) -> Array:
    """`lowest_incident` across ranks. A point that no cell has gets 0."""
    points = ranks.slab(n_points)
    used, blocks = used_points(points, blocks)
    if kind == "cells":
        return lowest_incident(blocks, points.fetch(labels, used), len(used), kind)
    lowest = np.full(n_points, NOBODY, np.int32)
    np.minimum.at(lowest, *points.deliver(used, lowest_incident(blocks, labels, len(used), kind)))
    return np.where(lowest == NOBODY, 0, lowest)
