"""From the ranks' meshes to their sides, owners and graph, for `from_mesh` and `distribute`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engpar_mesh.graph.construction import common_columns
from engpar_mesh.graph.distribution import VertexMove, distribute
from engpar_mesh.graph.indices import Indices, LocalIndices, PositionIndices
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.graph.validity import check_ids_unique
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh import ownership, tables
from engpar_mesh_adapters.mesh.faces import Faces, derive_faces
from engpar_mesh_adapters.mesh.holding import Holding, hold
from engpar_mesh_adapters.mesh.keeping import kept_groups, needs_faces
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.options import SIDE_KINDS, MeshOptions
from engpar_mesh_adapters.mesh.overlaps import crowded_faces, refuse_overlaps
from engpar_mesh_adapters.mesh.periodic import is_periodic, pair_faces
from engpar_mesh_adapters.mesh.sides import Sides, derive_sides
from engpar_mesh_adapters.model.measures import centroids
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.selection import NOBODY


@dataclass(frozen=True)
class MeshTopology:
    """What is known of a rank's piece before anything moves."""

    holding: Holding
    #: With their slots, if they were asked for.
    faces: Faces | None
    edges: Sides | None
    #: The owner of each primary entity held.
    owners: Array
    #: The periodic pairs that have one of the piece's faces, by id.
    pairs: Array
    #: The `crowded_faces`, if there are faces.
    crowded: tuple[Array, Array] | None


@dataclass
class PendingGraph:
    """All that the graph needs of a piece, so that the piece itself can be freed."""

    numbering: Indices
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
    comm: Comm, mesh: LocalMesh, options: MeshOptions, names: list[str], kinds: Sequence[str] = ()
) -> tuple[MeshTopology, PendingGraph]:
    """Send the vertices to their owners, and list the edges of the types with these names.

    The topology keeps the sides of these kinds; in 2-D the edges are the faces. Collective.
    """
    on_cells, of_cells = options.primary == "cells", [n for n in names if n not in SIDE_KINDS]
    kept = options.kept_sets()
    needs_piece = bool(on_cells or kept or kinds or of_cells != names)
    holding = hold(comm, mesh, options, names != ["edges"] or on_cells or bool(kept), needs_piece)
    del mesh  # a slice may have been copied
    piece, points, is_spread = holding.piece, holding.points, holding.is_spread
    _check_cell_edge_types(holding, names)
    faces, edges, pairs, of_sides = None, None, np.empty((0, 2), np.int64), dict[str, EdgeTable]()
    with_tiles, crowded = points, None
    keeps_faces = needs_faces(holding, kept)
    if keeps_faces or "faces" in (*names, *kinds):
        locates = keeps_faces or bool(kinds)
        needs_cells = on_cells or keeps_faces or is_periodic(comm, piece.mesh, options.periodic)
        wanted = "slots" if kinds else "cells" if needs_cells else "odd"
        faces = derive_faces(holding, options, wanted, locates)
        crowded = crowded_faces(holding, faces)
        if not options.is_early_checkpoint:  # that must open, whatever overlaps in it
            refuse_overlaps(holding, faces, crowded)
        pairs = pair_faces(holding, faces, options.periodic)
        of_sides |= {"faces": tables.of_faces(holding, faces, pairs)} if "faces" in names else {}
        with_tiles = faces.points
    ids, columns = piece.ids[piece.primary], piece.columns[piece.primary]
    if kept:
        groups = kept_groups(holding, kept, faces if keeps_faces else None, pairs)
        columns = columns | {"groups": groups}
    faces = faces if kinds else None
    keeps_edges = "edges" in kinds and holding.dimension != 2
    if keeps_edges or "edges" in names:
        uses = "slots" if keeps_edges else "cells" if on_cells else None
        edges = derive_sides(piece.blocks, points, "edges", options.index_base, uses)
        of_sides |= {"edges": tables.of_edges(holding, edges)} if "edges" in names else {}
        edges = edges if keeps_edges else None
    if on_cells:
        coords = centroids(piece.nodes, piece.columns["points"]["coords"])
        columns = columns | {"coords": coords}
    columns = common_columns(comm, columns, len(ids))
    if is_spread:
        owners, is_sender = ownership.own_pieces(piece, points, columns)
    else:
        owners, is_sender = ownership.own_whole(piece, comm.size), None
    if kept and kinds and not comm.any(options.owners is not None):
        owners = ownership.with_groups_whole(points.comm, owners, columns["groups"])
    if not is_spread and holding.is_everywhere and comm.size > 1:
        is_sender = owners == comm.rank
    move = VertexMove(comm, ids, owners, is_sender)
    numbering = _indices(holding, move.ids, owners, with_tiles, options.index_base)
    columns = {name: move.forward(column) for name, column in columns.items()}
    has_pairs = comm.any(len(pairs))
    return MeshTopology(holding, faces, edges, owners, pairs, crowded), PendingGraph(
        numbering,
        columns,
        [of_sides.get(name) or tables.of_points_or_cells(holding, name) for name in names],
        partial=[is_spread and (on_cells or (has_pairs and name == "faces")) for name in names],
        complete=holding.is_everywhere,
        unchecked=of_cells if is_spread and holding.has_given_cell_ids and not on_cells else [],
    )


def _indices(
    holding: Holding, owned_ids: Array, owners: Array, with_tiles: Points, index_base: int
) -> Indices:
    """For the pins of the piece's edges. Collective."""
    piece, count = holding.piece, len(owners)
    if piece.mesh.extent == "slice":
        return PositionIndices(holding.comm, owned_ids, index_base)
    numbering = LocalIndices(holding.comm, owned_ids, piece.ids[piece.primary], owners)
    # A tile's pins may be other ranks' points.
    if with_tiles is not holding.points and piece.primary == "points":
        theirs = np.r_[owners, np.full(len(with_tiles.ids) - count, NOBODY, owners.dtype)]
        numbering.hold(with_tiles.ids[count:], with_tiles.directory.combine(theirs, "min")[count:])
    return numbering


def _check_cell_edge_types(holding: Holding, names: list[str]) -> None:
    for kind in sorted(set(holding.all_types) - set(holding.cell_types)):
        if any(topology.is_named(kind, name) for name in names):
            raise InputError(
                f"edge_types names {kind!r}, but only {holding.cell_types} count as cells; add it "
                "to cell_types"
            )
