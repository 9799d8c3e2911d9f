"""Which entries of a mesh are its cells, and which cell each of the others lies on."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import Array, rows_with, take, take_rows
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.model.blocks import (
    Block,
    Csr,
    connectivity,
    groups_of,
    outlines,
    per_cell,
    take_blocks,
)
from engpar_mesh_adapters.model.mesh import LocalMesh, Role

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


def cell_mask(mesh: LocalMesh, cell_types: object = None) -> Array:
    """Marks the entries of a whole mesh that `from_mesh` takes as cells."""
    if cell_types is None:
        return default_cells(mesh, max((block.dimension for block in mesh.blocks), default=0))
    return named_cells(mesh, cell_types, [block.type for block in mesh.blocks], element_types(mesh))


def element_types(mesh: LocalMesh) -> list[str]:
    """The types that are more than declared sides."""
    roles = mesh.roles
    return [one.type for one in mesh.blocks if roles is None or Role.CELL in roles[one.span]]


def named_cells(
    mesh: LocalMesh, wanted: object, present: Iterable[str], elements: Iterable[str]
) -> Array:
    """The elements of the types wanted, or of "all". A type that has only declared sides on any
    rank can be named for those."""
    names, elements = as_names(wanted, "cell_types"), set(elements)
    for name in names if names != ["all"] else ():
        topology.shape(name)
    named = {kind for kind in present if any(topology.is_named(kind, name) for name in names)}
    named = elements if names == ["all"] else named
    is_cell = per_cell(mesh.blocks, [block.type in named for block in mesh.blocks], bool)
    if mesh.roles is not None:
        only_sides = per_cell(mesh.blocks, [one.type not in elements for one in mesh.blocks], bool)
        is_cell &= only_sides | (mesh.roles == Role.CELL)
    return is_cell


def default_cells(
    mesh: LocalMesh,
    highest: int,
    lie_anywhere: Callable[[Csr, Array, Csr, Array], Array] | None = None,
) -> Array:
    """The elements, where the input tells them from sides. Elsewhere, the entries of the highest
    dimension, and each line or surface that lies on nothing of a higher one.

    `lie_anywhere` stands in for `lie_on_cells` in a piece, and is always called.
    """
    if (
        mesh.roles is None
        and not lie_anywhere
        and all(one.dimension == highest for one in mesh.blocks)
    ):
        return np.ones(mesh.n_cells, bool)
    dimensions = mesh.dimensions()
    is_cell: Array = dimensions == highest if mesh.roles is None else mesh.roles == Role.CELL
    lower = np.flatnonzero(~is_cell & (dimensions > 0) & (mesh.roles is None))
    if len(lower) or lie_anywhere:
        cells, rings = connectivity(mesh.blocks), outlines(take_blocks(mesh.blocks, lower))
        is_cell[lower] = ~(lie_anywhere or lie_on_cells)(
            cells, dimensions, rings, dimensions[lower]
        )
    return is_cell


def lie_on_cells(cells: Csr, dimensions: Array, rings: Csr, own: Array) -> Array:
    """For rings whose dimensions are `own`, whether a cell of a higher one has all their points."""
    lies = np.zeros(len(own), bool)
    for dimension, rows in groups_of(own):
        lies[rows] = nearest(cells, dimensions > dimension, take_rows(*rings, rows))[1]
    return lies


def nearest(cells: Csr, is_allowed: Array, others: Csr) -> tuple[Array, Array]:
    """For each of the others: the first allowed cell that has the most of its points, or -1; and
    whether that has them all."""
    is_used = np.zeros(max(nodes.max(initial=0) for _, nodes in (cells, others)) + 1, bool)
    is_used[others[1]] = True
    near = rows_with(cells[0], take(is_used, cells[1]))
    near = near[is_allowed[near]]
    ours, theirs = (_marks(rows, len(is_used)) for rows in (others, take_rows(*cells, near)))
    shared, best = ours @ theirs.T.tocsr(), np.zeros(len(others[0]) - 1, np.int64)
    rows, count = np.flatnonzero(np.diff(shared.indptr)), len(near) + 1
    keys = shared.data.astype(np.int64) * count + len(near) - shared.indices
    best[rows] = np.maximum.reduceat(keys, shared.indptr[rows])
    return np.append(near, -1)[len(near) - best % count], best // count == np.diff(ours.indptr)


def _marks(rows: Csr, n_points: int) -> "csr_array[np.int32]":
    shape, ones = (len(rows[0]) - 1, n_points), np.ones(len(rows[1]), bool)
    marks: csr_array[np.bool_] = csr_array((ones, *rows[::-1]), shape, copy=True)
    marks.sum_duplicates()
    return marks.astype(np.int32)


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
