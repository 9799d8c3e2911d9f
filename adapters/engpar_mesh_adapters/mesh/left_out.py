"""Pointing out what the choice of cell types leaves out, where the caller may not have meant to."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.blocks import read_blocks
from engpar_mesh_adapters.mesh.notices import warn
from engpar_mesh_adapters.mesh.piece import Piece


def warn_of_idle_weights(weights: object, chosen: list[str], present: list[str]) -> None:
    """A weight for a type that the mesh has, but not as cells, changes nothing. Local."""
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


def warn_of_shells(comm: Comm, piece: Piece, chosen: list[str], present: list[str]) -> None:
    """Shells and beams that lie on no cell are part of the model, and no boundary. Collective."""
    kinds = [kind for kind in present if kind not in chosen and topology.dimension(kind) > 0]
    if not kinds:
        return
    with comm.together():
        loose = list(_on_no_cell(piece, kinds))
    if comm.size > 1 and comm.any(piece.has_point_ids) and comm.any(len(loose)):
        # The cell under a piece's face may be on another rank, so go by its points.
        is_used = np.zeros(len(piece.points.ids), np.int8)
        is_used[piece.topology.pins] = 1
        is_used = Directory(comm, piece.points.ids).combine(is_used, "max")
        loose = [(kind, corners) for kind, corners in loose if not is_used[corners].all()]
    found = comm.allreduce([sum(kind == its for its, _ in loose) for kind in kinds])
    if found.any():
        names = " and ".join(np.array(kinds)[found > 0])
        warn(
            f"some {names} cells lie on no cell of a higher dimension, as shells and beams do, "
            'and are left out; cell_types="all" (--cell-types all) takes them in, and naming '
            f"{', '.join(chosen)} there leaves them out quietly"
        )


def _on_no_cell(piece: Piece, kinds: list[str]) -> Iterator[tuple[str, Array]]:
    """Batches of those cells of these types whose corners no chosen cell has all of."""
    batches, point_count = list(_corners(piece, kinds)), len(piece.points.ids)
    if not batches:
        return
    is_corner = np.zeros(point_count, bool)
    for _, corners in batches:
        is_corner[corners] = True
    offsets, pins = piece.topology.offsets, piece.topology.pins
    near = np.flatnonzero(take(is_corner, pins))
    cells = np.searchsorted(offsets, near, side="right") - 1
    users = csr_array((np.ones(len(near), bool), (pins[near], cells)), (point_count, len(offsets)))
    for kind, corners in batches:
        common = users[corners[:, 0]]
        for column in corners.T[1:]:
            common = common.multiply(users[column]).tocsr()
        if (is_loose := np.diff(common.indptr) == 0).any():
            yield kind, corners[is_loose]


def _corners(piece: Piece, kinds: list[str]) -> Iterator[tuple[str, Array]]:
    for kind, data in piece.source.cells:
        if kind in kinds and len(data):
            try:
                blocks = read_blocks(kind, data, len(piece.points.ids), piece.source.index_base)
            except InputError:  # a block that is not chosen need not be valid
                continue
            yield from ((kind, block.nodes[:, : topology.corner_count(kind)]) for block in blocks)
