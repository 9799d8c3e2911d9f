"""From the pieces of a mesh that the ranks hold to their shares of its graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engpar_mesh.graph.construction import common_columns
from engpar_mesh.graph.distribution import Numbering, VertexMove, distribute
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.graph.validity import check_ids_unique
from engpar_mesh.parallel.arguments import all_or_none, as_flag, common_rows
from engpar_mesh.parallel.arrays import Array, scramble
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh import ownership, tables
from engpar_mesh_adapters.mesh.entities import Sides, derive_sides, make_cell_ids
from engpar_mesh_adapters.mesh.loading import check_primary, load_piece
from engpar_mesh_adapters.mesh.lying import lying_cells
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.periodic import pair_faces
from engpar_mesh_adapters.mesh.piece import Piece, Request, type_weights
from engpar_mesh_adapters.mesh.source import Source
from engpar_mesh_adapters.model.selection import as_names

_SIDES = ("edges", "faces")


def checked_options(
    primary: object, edge_types: object, cell_weights: object, periodic: object
) -> list[str]:
    """The graph's edge types, once what can be checked without the mesh has been. Local."""
    names = _edge_type_names(primary, edge_types, as_flag(periodic, "periodic"))
    if isinstance(cell_weights, Mapping):
        type_weights(cell_weights)
    return names


def _edge_type_names(primary: object, edge_types: object, periodic: bool) -> list[str]:
    check_primary(primary)
    other = "cells" if primary == "points" else "points"
    if edge_types is None and periodic:
        return [other, "faces"] if primary == "points" else ["faces"]
    names = [other] if edge_types is None else as_names(edge_types, "edge_types")
    if periodic and "faces" not in names:
        raise InputError(f'periodic joins faces, so add "faces" to the edge types {names}')
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"edge_types names {name!r} twice")
        if name in (other, *_SIDES):
            continue
        choices = f'with {primary} primary, edge_types takes "{other}", "edges", "faces"'
        if primary == "cells" or name == "points":
            raise InputError(f"{choices}; not {name!r}")
        try:
            topology.shape(name)
        except InputError as error:
            raise InputError(f"{choices} and cell types, but {error}") from None
    return names


@dataclass
class Shipment:
    """All that the graph needs of a piece, so that the piece itself can be freed."""

    numbering: Numbering
    columns: dict[str, Array]
    tables: list[EdgeTable]
    partial: list[bool]
    complete: bool
    #: The edge types whose ids are the caller's, and so may clash between ranks.
    unchecked: list[str]

    def distribute(self) -> Share:
        """Uses the shipment up."""
        layout, placed = distribute(
            self.numbering, self.tables, partial=self.partial, complete=self.complete
        )
        share = Share.assemble(True, layout, placed, self.columns)
        del self.numbering, self.columns
        for name in self.unchecked:
            check_ids_unique(name, share.edges[name], InputError)
        return share


class Holding:
    """A rank's piece, and how the ranks hold the mesh between them. All is collective."""

    def __init__(self, comm: Comm, mesh: object, request: Request, cell_types: object) -> None:
        piece, self.cell_types, self._present = load_piece(comm, mesh, request, cell_types)
        point_count, cell_count = len(piece.points.ids), piece.topology.count
        n_holders = comm.total(point_count > 0)
        self._in_pieces = all_or_none(comm, piece.has_point_ids, point_count, "point_ids")
        self._has_cell_ids = all_or_none(comm, piece.has_cell_ids, cell_count, "cell_ids")
        self.is_everywhere = not self._in_pieces and n_holders == comm.size
        if not self._in_pieces and n_holders > 1:
            first = comm.lowest_rank(point_count) or 0
            ownership.check_same_mesh(comm, piece, first)
            if not self.is_everywhere and comm.rank != first:
                piece = Piece(Source(), request, comm.size)
        self.comm, self.piece, self._first_id = comm, piece, request.first_id
        # A whole mesh needs no other rank to match its entities.
        self.points = Points(comm if self._in_pieces else Comm(), piece.points.ids)
        #: The edges or faces, if the caller has derived them already.
        self.sides: dict[str, list[Sides]] = {}
        #: After `prepare`: the owner of each primary entity held, and the periodic faces' ids.
        self.owners, self.pairs = np.empty(0, np.int32), np.empty((0, 2), np.int64)

    def prepare(self, names: list[str], periodic: bool = False) -> Shipment:
        """Send the vertices to their owners, and list the edges of these types."""
        comm, piece = self.comm, self.piece
        self._check_cell_edge_types(names)
        on_cells, of_cells = piece.primary is piece.cells, [n for n in names if n not in _SIDES]
        for name in ("coords", "weights") if on_cells else ("coords",):
            rows = piece.points.columns[name]
            piece.points.columns[name] = common_rows(comm, rows, f"the points' {name}")
        if self._in_pieces and not self._has_cell_ids and (on_cells or of_cells or periodic):
            piece.cells.ids = make_cell_ids(piece.topology, self.points) + self._first_id
        if on_cells:
            piece.cells.columns["coords"] = tables.centroids(piece)
        ids = piece.primary.ids
        columns = common_columns(comm, piece.primary.columns, len(ids))
        owners, is_sender = self._own(columns)
        self.owners = owners
        move = VertexMove(comm, ids, owners, is_sender)
        is_spread = self._in_pieces and comm.size > 1
        return Shipment(
            Numbering(comm, move.ids, ids, owners),
            {name: move.forward(column) for name, column in columns.items()},
            [self._table(name, periodic) for name in names],
            partial=[is_spread and (on_cells or (periodic and name == "faces")) for name in names],
            complete=self.is_everywhere,
            unchecked=of_cells if is_spread and self._has_cell_ids and not on_cells else [],
        )

    def _check_cell_edge_types(self, names: list[str]) -> None:
        for kind in sorted(set(self._present) - set(self.cell_types)):
            if any(topology.is_named(kind, name) for name in names):
                raise InputError(
                    f"edge_types names {kind!r}, but only {self.cell_types} count as cells; add "
                    "it to cell_types"
                )

    def _own(self, columns: dict[str, Array]) -> tuple[Array, Array | None]:
        """Each primary entity's owner, and whether this rank's copy is the one to send there."""
        comm, piece = self.comm, self.piece
        if not self._in_pieces or comm.size == 1:
            owners = ownership.own_whole(piece, comm.size)
            return owners, owners == comm.rank if self.is_everywhere and comm.size > 1 else None
        if piece.primary is piece.points:
            directory = self.points.directory
        else:
            directory = Directory(comm, piece.cells.ids)
            columns = {
                "points": piece.topology.reduce(np.add, scramble(piece.points.ids))
            } | columns
        ownership.check_copies(directory, piece.primary.noun, piece.primary.ids, columns)
        return ownership.own_pieces(piece, directory), directory.lowest_holders == comm.rank

    def _table(self, name: str, periodic: bool) -> EdgeTable:
        piece = self.piece
        if name == "points":
            return tables.points_on_cells(piece)
        if name not in _SIDES:
            return tables.cells_on_points(piece, self.cell_types, name)
        sides = (
            self.sides.pop(name)
            if name in self.sides
            else derive_sides(piece.topology, self.points, name)
        )
        if piece.primary is piece.points:
            table = tables.sides_on_points(sides, name, self._first_id)
        else:
            chosen = self.cell_types if name == "faces" else []
            lying = lying_cells(piece.topology, self.points, sides, chosen)
            table = tables.sides_on_cells(self.comm, piece, sides + lying, name, self._first_id)
            table = tables.united(table, piece.cells.ids) if lying else table
        if not periodic or name != "faces":
            return table
        self.pairs = pairs = pair_faces(self.comm, piece, sides, self.points) + self._first_id
        del sides
        if not len(pairs):
            return table
        return tables.with_pairs_joined(self.points.comm, table, pairs, piece.primary.ids)
