"""What one rank holds of a mesh, with the caller's arrays checked against it. All is local."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from engpar_mesh.graph.invariants import check_listed_once
from engpar_mesh.parallel import arguments
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.options import MeshOptions, type_weights
from engpar_mesh_adapters.model.blocks import Block, Csr, connectivity, per_cell, take_blocks
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS, plain_column
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.selection import lowest_incident


@dataclass(frozen=True)
class Piece:
    """A rank's points and cells. The mappings go by kind, "points" or "cells"."""

    mesh: LocalMesh
    #: Which of the mesh's entries are cells; their blocks, whose positions count only them; and
    #: their nodes.
    is_cell: Array
    blocks: list[Block]
    nodes: Csr
    primary: str
    ids: dict[str, Array] = field(default_factory=dict)
    #: The "weights", the points' "coords", and the primary kind's "groups" if there are any.
    columns: dict[str, dict[str, Array]] = field(default_factory=dict)
    #: The primary kind's, if given. If they come from the other kind, they cover this piece only.
    owners: Array | None = None
    owners_are_derived: bool = False
    #: Where the piece was made from a slice: the owners to take if none are given.
    default_owners: Array | None = None


def piece_of(
    mesh: LocalMesh, is_cell: Array, point_ids: Array, options: MeshOptions, rank_count: int
) -> Piece:
    """The mesh with these entries as its cells."""
    if not len(mesh.points) and not mesh.blocks:  # ignore what describes a mesh that is not here
        options = MeshOptions(options.primary)
    ids = {"points": point_ids, "cells": ids_of(mesh, is_cell, "cells", options)}
    blocks, columns = cell_blocks(mesh, is_cell), {}
    for kind, weights in (("points", options.point_weights), ("cells", options.cell_weights)):
        noun, is_primary = kind[:-1], kind == options.primary
        if kind == "cells" and isinstance(weights, Mapping):
            values = _weights_by_type(blocks, type_weights(weights))
        else:
            name = f"{noun}_weights"
            rows = None if weights is None else rows_of(mesh, is_cell, kind, weights, name)
            values = arguments.as_weights(rows, name, ids[kind], noun, is_primary)
        columns[kind] = {"weights": values}
        if is_primary and options.groups is not None:
            groups = rows_of(mesh, is_cell, kind, options.groups, "groups")
            columns[kind]["groups"] = arguments.as_ids(groups, "groups")
    columns["points"] = {"coords": arguments.as_coordinates(mesh.points, "points")} | columns[
        "points"
    ]
    owners, kind = None, kind_with(mesh, options.owners, options.primary) or options.primary
    if options.owners is not None:
        rows = rows_of(mesh, is_cell, kind, options.owners, "owners")
        owners = _as_owners(rows, options.owners, ids[kind], kind[:-1], rank_count)
        if kind != options.primary:
            owners = lowest_incident(blocks, owners, len(mesh.points), options.primary)
    nodes, is_derived = connectivity(blocks), kind != options.primary
    return Piece(mesh, is_cell, blocks, nodes, options.primary, ids, columns, owners, is_derived)


def cell_blocks(mesh: LocalMesh, chosen: Array) -> list[Block]:
    """The marked entries, with positions that count only them."""
    return mesh.blocks if chosen.all() else take_blocks(mesh.blocks, np.flatnonzero(chosen))


def ids_of(mesh: LocalMesh, is_cell: Array, kind: str, options: MeshOptions) -> Array:
    """The caller's, or else the mesh's own, or else the positions."""
    given, stored = (
        (options.point_ids, mesh.point_ids)
        if kind == "points"
        else (options.cell_ids, mesh.cell_ids)
    )
    if (given is None and stored is None) or not len(mesh.points) + mesh.n_cells:
        count = len(mesh.points) if kind == "points" else int(np.count_nonzero(is_cell))
        return np.arange(options.index_base, options.index_base + count)
    name = f"{kind[:-1]}_ids"
    ids = arguments.as_ids(
        rows_of(mesh, is_cell, kind, name if given is None else given, name), name
    )
    check_listed_once(ids, kind[:-1], InputError)
    return ids


def kind_with(mesh: LocalMesh, name: object, first: str) -> str | None:
    """The kind that has data of this name: if both have, the one to try first."""
    kinds = (first, "points", "cells") if isinstance(name, str) else ()
    return next((kind for kind in kinds if name in _named(mesh, kind)), None)


def _named(mesh: LocalMesh, kind: str) -> dict[str, Array]:
    if kind == "points":
        return mesh.point_data | ({} if mesh.point_ids is None else {POINT_IDS: mesh.point_ids})
    return mesh.cell_data | ({} if mesh.cell_ids is None else {CELL_IDS: mesh.cell_ids})


def rows_of(mesh: LocalMesh, is_cell: Array, kind: str, given: object, argument: str) -> Array:
    """A row for each point or cell, from an array or the name of one.

    Named cell data, and a list with an array for each block, lose the rows that are no cells.
    """
    noun, count = (
        kind[:-1],
        len(mesh.points) if kind == "points" else int(np.count_nonzero(is_cell)),
    )
    if isinstance(given, str):
        if given not in _named(mesh, kind) and count:
            raise InputError(
                f"{argument}: the mesh has no {noun} data {given!r}; it has the point data "
                f"{list(mesh.point_data)} and the cell data {list(mesh.cell_data)}"
            )
        rows = _named(mesh, kind).get(given, np.empty(0))
        given = plain_column(rows if kind == "points" or not len(rows) else rows[is_cell])
    elif kind == "cells" and isinstance(given, list) and _is_by_block(given, len(is_cell)):
        given = plain_column(np.concatenate([rows for rows in given if len(rows)])[is_cell])
    per = "point" if kind == "points" else "cell, boundary faces aside"
    return arguments.as_rows(given, argument, count, per)


def _is_by_block(values: list[object], n_entries: int) -> bool:
    arrays = [rows for rows in values if isinstance(rows, np.ndarray) and rows.ndim]
    shapes = {rows.shape[1:] for rows in arrays if len(rows)}
    return len(arrays) == len(values) and len(shapes) == 1 and sum(map(len, arrays)) == n_entries


def _weights_by_type(blocks: list[Block], by_type: dict[str, float]) -> Array:
    def weight(cell_type: str) -> float:
        covering = (by_type[name] for name in by_type if topology.is_named(cell_type, name))
        return by_type.get(cell_type, next(covering, 1.0))

    return per_cell(blocks, [weight(block.type) for block in blocks], float)


def _as_owners(rows: Array, given: object, ids: Array, noun: str, rank_count: int) -> Array:
    try:
        return arguments.as_ranks(rows, "owners", ids, noun, rank_count)
    except InputError as error:
        if isinstance(given, str) and rows.dtype.kind in "iu" and rows.max() >= rank_count:
            raise InputError(
                f"{error}. {given!r} has more parts than there are ranks; leave out owners to "
                "read the mesh anyway, and then partition it for these ranks"
            ) from None
        raise
