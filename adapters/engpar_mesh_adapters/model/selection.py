"""Which entries of a mesh are its cells, and which cell each of the others lies on."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import Array, rows_with, run_starts, take, take_rows
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.model.blocks import Block, Csr, connectivity, per_cell
from engpar_mesh_adapters.model.mesh import LocalMesh

#: The label of a point that no cell has.
NOBODY = np.iinfo(np.int32).max


def as_primary(primary: object) -> Literal["points", "cells"]:
    if primary not in ("points", "cells"):
        raise InputError(f'primary must be "points" or "cells", not {primary!r}')
    return "points" if primary == "points" else "cells"


def as_names(names: object, argument: str) -> list[str]:
    """One name or several."""
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Iterable):
        raise InputError(f"{argument} must be a name or a list of names, not {names!r}")
    return [str(name) for name in names]


def choose_types(present: Iterable[str], wanted: object = None) -> list[str]:
    """The cell types: those wanted, "all", or else those of the highest dimension."""
    present = sorted(set(present))
    if wanted is None:
        highest = max(map(topology.dimension, present), default=0)
        return [name for name in present if topology.dimension(name) == highest]
    names = as_names(wanted, "cell_types")
    if names == ["all"]:
        return present
    for name in names:
        topology.shape(name)
    return [kind for kind in present if any(topology.is_named(kind, name) for name in names)]


def of_types(mesh: LocalMesh, cell_types: list[str]) -> Array:
    """A mask of the entries of these types."""
    return per_cell(mesh.blocks, [block.type in cell_types for block in mesh.blocks], bool)


def cell_mask(mesh: LocalMesh, cell_types: object = None) -> Array:
    """Marks the entries of a whole mesh that `from_mesh` takes as cells."""
    return of_types(mesh, choose_types((one.type for one in mesh.blocks if len(one)), cell_types))


def nearest_cells(cells: Csr, others: Csr, n_points: int) -> tuple[Array, Array]:
    """For each of the others, the first cell that has the most of its points, or -1; and whether
    that cell has them all."""
    is_used = np.zeros(n_points, bool)
    is_used[others[1]] = True
    near = rows_with(cells[0], take(is_used, cells[1]))
    ours, theirs = (_marks(rows, n_points) for rows in (others, take_rows(*cells, near)))
    shared = (ours @ theirs.T).tocoo()
    order = np.lexsort((shared.col, -shared.data, shared.row))
    best = order[run_starts(shared.row[order])]
    found, counts = np.full(len(others[0]) - 1, -1), np.zeros(len(others[0]) - 1, np.int32)
    found[shared.row[best]], counts[shared.row[best]] = near[shared.col[best]], shared.data[best]
    return found, counts == np.diff(ours.indptr)


def _marks(rows: Csr, n_points: int) -> "csr_array[np.int32]":
    shape = len(rows[0]) - 1, n_points
    marks: csr_array[np.bool_] = csr_array(
        (np.ones(len(rows[1]), bool), *rows[::-1]), shape, copy=True
    )
    marks.sum_duplicates()
    return marks.astype(np.int32)


def hosts(mesh: LocalMesh, is_cell: Array) -> Array:
    """For each entry, the cell that it is or lies on; -1 if it touches none."""
    found = np.where(is_cell, np.arange(len(is_cell)), -1)
    if not is_cell.all():
        nodes, cells = connectivity(mesh.blocks), np.flatnonzero(is_cell)
        others = take_rows(*nodes, np.flatnonzero(~is_cell))
        nearest, _ = nearest_cells(take_rows(*nodes, cells), others, len(mesh.points))
        found[~is_cell] = np.append(cells, -1)[nearest]
    return found


def lowest_incident(blocks: list[Block], labels: Array, n_points: int, kind: str) -> Array:
    """For the "cells", the lowest label among each one's points; for the "points", among each
    one's cells, or `NOBODY`."""
    if kind == "cells":
        return per_cell(blocks, [labels[block.nodes].min(axis=1) for block in blocks], np.int32)
    lowest = np.full(n_points, NOBODY, np.int32)
    for block in blocks:
        repeated = np.repeat(labels[block.positions].astype(np.int32), block.width)
        np.minimum.at(lowest, block.nodes.ravel(), repeated)
    return lowest
