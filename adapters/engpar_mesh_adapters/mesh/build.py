"""From the ranks' meshes to their sides, owners and graph, for `from_mesh` and `distribute`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engpar_mesh.graph.construction import common_columns
from engpar_mesh.graph.distribution import LocalIndices, VertexMove, distribute
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.graph.validity import check_ids_unique
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh import ownership, tables
from engpar_mesh_adapters.mesh.holding import Holding, hold
from engpar_mesh_adapters.mesh.options import SIDE_KINDS, Options
from engpar_mesh_adapters.mesh.periodic import pair_faces
from engpar_mesh_adapters.mesh.sides import Sides, derive_sides
from engpar_mesh_adapters.model.mesh import LocalMesh


@dataclass(frozen=True)
class Topology:
    """What is known of a rank's piece before anything moves."""

    holding: Holding
    #: The faces or edges that were asked for, with their slots.
    sides: dict[str, Sides]
    #: The owner of each primary entity held.
    owners: Array
    #: The ids of all periodic pairs of faces, on the ranks that hold points.
    pairs: Array


@dataclass
class PendingGraph:
    """All that the graph needs of a piece, so that the piece itself can be freed."""

    numbering: LocalIndices
    columns: dict[str, Array]
    tables: list[EdgeTable]
    partial: list[bool]
    complete: bool
    #: The edge types whose ids are the caller's, and so may clash between ranks.
    unchecked: list[str]

    def distribute(self) -> Share:
        """Collective, and only once."""
        layout, placed = distribute(
            self.numbering, self.tables, partial=self.partial, complete=self.complete
        )
        share = Share.assemble(True, layout, placed, self.columns)
        del self.numbering, self.columns
        for name in self.unchecked:
            check_ids_unique(name, share.edges[name], InputError)
        return share


def build(
    comm: Comm, mesh: LocalMesh, options: Options, names: list[str], kinds: Sequence[str] = ()
) -> tuple[Topology, PendingGraph]:
    """Send the vertices to their owners, and list the edges of the types with these names.

    The topology keeps the sides of these kinds; in 2-D the edges are the faces. Collective.
    """
    on_cells, of_cells = options.primary == "cells", [n for n in names if n not in SIDE_KINDS]
    holding = hold(comm, mesh, options, on_cells or bool(of_cells) or options.periodic)
    piece, points, is_spread = holding.piece, holding.points, holding.is_spread
    _check_cell_edge_types(holding, names)
    ids, columns = piece.ids[piece.primary], piece.columns[piece.primary]
    if on_cells:
        coords = tables.centroids(piece.nodes, piece.columns["points"]["coords"])
        columns = columns | {"coords": coords}
    columns = common_columns(comm, columns, len(ids))
    if is_spread:
        owners, is_sender = ownership.own_pieces(piece, points, columns)
    else:
        owners = ownership.own_whole(piece, comm.size)
        is_sender = owners == comm.rank if holding.is_everywhere and comm.size > 1 else None
    move = VertexMove(comm, ids, owners, is_sender)
    numbering = LocalIndices(comm, move.ids, ids, owners)
    columns = {name: move.forward(column) for name, column in columns.items()}
    kept = {
        kind: derive_sides(piece.blocks, points, kind, options.index_base, "slots")
        for kind in kinds
        if kind == "faces" or holding.dimension != 2
    }
    edges, pairs = [], np.empty((0, 2), np.int64)
    for name in names:
        if name not in SIDE_KINDS:
            edges.append(tables.of_points_or_cells(holding, name))
            continue
        is_joined = options.periodic and name == "faces"
        uses = "cells" if on_cells or is_joined else None
        sides = kept.get(name) or derive_sides(piece.blocks, points, name, options.index_base, uses)
        pairs = pair_faces(holding, sides) if is_joined else pairs
        edges.append(tables.of_sides(holding, sides, name, pairs if is_joined else pairs[:0]))
        del sides
    return Topology(holding, kept, owners, pairs), PendingGraph(
        numbering,
        columns,
        edges,
        partial=[is_spread and (on_cells or (options.periodic and n == "faces")) for n in names],
        complete=holding.is_everywhere,
        unchecked=of_cells if is_spread and holding.has_given_cell_ids and not on_cells else [],
    )


def _check_cell_edge_types(holding: Holding, names: list[str]) -> None:
    for kind in sorted(set(holding.all_types) - set(holding.cell_types)):
        if any(topology.is_named(kind, name) for name in names):
            raise InputError(
                f"edge_types names {kind!r}, but only {holding.cell_types} count as cells; add it "
                "to cell_types"
            )
