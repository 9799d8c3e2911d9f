"""How the ranks hold a mesh between them: whole on one or on all, in pieces, or in slices."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engpar_mesh.parallel.arguments import all_or_none, common_rows
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.files.building.hosts import cell_mask
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.mesh.loading import no_mesh
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.options import MeshOptions
from engpar_mesh_adapters.mesh.ownership import check_same_mesh
from engpar_mesh_adapters.mesh.piece import Piece, ids_of, piece_of
from engpar_mesh_adapters.mesh.sides import make_cell_ids
from engpar_mesh_adapters.mesh.slices import (
    can_stay_slice,
    check_on_one_rank,
    default_owners,
    numbered_slice,
    piece_of_slice,
)
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.notices import warn


@dataclass(frozen=True)
class Holding:
    """This rank's piece, and what all ranks know of the whole."""

    comm: Comm
    piece: Piece
    #: The piece's points. A whole mesh needs no other rank to match its entities.
    points: Points
    #: The types of the cells, and those of all entries, on any rank.
    cell_types: list[str]
    all_types: list[str]
    is_everywhere: bool
    has_given_cell_ids: bool
    #: If this rank brought a slice, the ids of the points in it.
    slice_ids: Array | None

    @property
    def is_spread(self) -> bool:
        """Whether it is in pieces, on several ranks."""
        return self.points.comm.size > 1

    @property
    def dimension(self) -> int:
        return max(map(topology.dimension, self.cell_types), default=0)


def hold(
    comm: Comm,
    mesh: LocalMesh,
    options: MeshOptions,
    needs_cell_ids: bool = True,
    needs_piece: bool = True,
) -> Holding:
    """Choose the cells, and check the options against them. Collective.

    Without `needs_piece`, the piece may be a slice, whose nodes are positions among all points.
    """
    all_types = sorted(comm.union(block.type for block in mesh.blocks))
    point_owners = slice_ids = None
    if comm.any(mesh.extent == "slice"):
        stays = not needs_piece and can_stay_slice(comm, mesh, options)
        prepare = numbered_slice if stays else piece_of_slice
        mesh, options, point_owners, slice_ids = prepare(comm, mesh, options)
    n_points, nothing = len(mesh.points), np.empty(0, bool)
    is_piece = mesh.extent != "whole" or (options.point_ids is not None and n_points > 0)
    with comm.together():
        ids = ids_of(mesh, nothing, "points", options)
    in_pieces = all_or_none(comm, is_piece, n_points, "point_ids")
    points = Points(comm if in_pieces else Comm(), ids)
    piece_points = points.directory if points.comm.size > 1 and mesh.extent != "slice" else None
    with Ranks(points.comm).failing_together() as ranks:
        is_cell = cell_mask(mesh, options.cell_types, ranks, piece_points)
    with comm.together():
        piece = piece_of(mesh, is_cell, points.ids, options, comm.size)
    cell_types = sorted(comm.union(block.type for block in piece.blocks))
    n_cells, n_holders = len(piece.ids["cells"]), comm.total(n_points > 0)
    is_numbered = options.cell_ids is not None or mesh.cell_ids is not None
    has_cell_ids = all_or_none(comm, is_numbered and n_points + n_cells > 0, n_cells, "cell_ids")
    _warn_of_idle_weights(options.cell_weights, cell_types, all_types)
    if not in_pieces and n_holders > 1:
        first = comm.lowest_rank(n_points) or 0
        check_same_mesh(comm, piece, first)
        if n_holders < comm.size and comm.rank != first:
            points = Points(Comm(), points.ids[:0])
            piece = piece_of(no_mesh(), nothing, points.ids, options, comm.size)
    columns = {
        name: common_rows(comm, rows, f"the points' {name}")
        for name, rows in piece.columns["points"].items()
        if name != "groups"
    }
    piece = replace(piece, columns=piece.columns | {"points": piece.columns["points"] | columns})
    if point_owners is not None:
        piece = _numbered_as_slices(comm, piece, options, point_owners, has_cell_ids)
        has_cell_ids = False  # no two ranks have the same
    elif in_pieces and needs_cell_ids and not has_cell_ids:
        made = make_cell_ids(piece.blocks, points) + options.index_base
        piece = replace(piece, ids=piece.ids | {"cells": made})
    is_everywhere = not in_pieces and n_holders == comm.size
    return Holding(
        comm, piece, points, cell_types, all_types, is_everywhere, has_cell_ids, slice_ids
    )


def _numbered_as_slices(
    comm: Comm, piece: Piece, options: MeshOptions, point_owners: Array, has_cell_ids: bool
) -> Piece:
    """Each cell is on one rank, and its default id is its position in rank order."""
    ids = piece.ids["cells"]
    if has_cell_ids:
        check_on_one_rank(comm, ids, "cell")
    else:
        ids = ids + comm.span(len(ids))[0]
    owners = point_owners if piece.primary == "points" else default_owners(comm, len(ids), options)
    return replace(piece, ids=piece.ids | {"cells": ids}, default_owners=owners)


def _warn_of_idle_weights(weights: object, chosen: list[str], present: list[str]) -> None:
    """A weight for a type that the mesh has, but not as cells, changes nothing."""
    names = weights if isinstance(weights, Mapping) else ()
    idle = [
        kind
        for kind in present
        if kind not in chosen and any(topology.is_named(kind, name) for name in names)
    ]
    if idle:
        warn(
            f"the cell weights name {', '.join(idle)}, but only {', '.join(chosen) or 'none'} "
            "count as cells; add the type to cell_types (--cell-types), or drop its weight"
        )
