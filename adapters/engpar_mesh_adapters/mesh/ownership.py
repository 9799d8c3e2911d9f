"""Who holds the mesh, and which rank owns each of the graph's vertices."""

import zlib

import numpy as np

from engpar_mesh.parallel.arguments import optional_rows
from engpar_mesh.parallel.arrays import Array, even_starts, rows_differ
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh_adapters.cells.incident import NOBODY
from engpar_mesh_adapters.mesh.piece import Piece

# Copies of a point may differ by this share of the largest coordinate: single-precision files do.
_COORDINATE_TOLERANCE = 1e-5


def check_same_mesh(comm: Comm, piece: Piece, first: int) -> None:
    """Several ranks claim to hold the whole mesh; hold them to it. Collective."""
    mesh = [piece.topology.pins, piece.topology.offsets, piece.points.columns["coords"]]
    names = [np.array([block.cell_type for block in piece.topology.blocks], str)]
    contents = {
        "mesh": mesh + names,
        "owners": [] if piece.owners is None else [piece.owners],
        "cell_ids": [piece.cells.ids],
        "point_weights": [piece.points.columns["weights"]],
        "cell_weights": [piece.cells.columns["weights"]],
        "groups": [rows for name, rows in piece.primary.columns.items() if name == "groups"],
    }
    own = {
        name: [zlib.crc32(as_bytes(one).data) for one in arrays]
        for name, arrays in contents.items()
    }
    firsts, is_holder = comm.bcast(own, first), len(piece.points.ids) > 0
    differing = comm.union(name for name in own if is_holder and own[name] != firsts[name])
    for name in contents:
        if name in differing:
            raise InputError(
                f"ranks {first} and {differing[name]} differ in their {name}. Pass point_ids if "
                "each holds a piece of the mesh; otherwise pass the same whole mesh and data "
                "on all ranks, or on one with None on the rest"
            )


def own_whole(piece: Piece, rank_count: int) -> Array:
    """The owner of each primary entity of a whole mesh. Local."""
    if piece.owners is not None:
        return np.where(piece.owners == NOBODY, 0, piece.owners)
    starts = even_starts(len(piece.primary.ids), rank_count)
    blocks = np.repeat(np.arange(rank_count, dtype=np.int32), np.diff(starts))
    return blocks if piece.primary is piece.points else piece.topology.in_block_order(blocks)


def own_pieces(piece: Piece, directory: Directory) -> Array:
    """The owner of each primary entity held, given their directory. Collective."""
    comm, entities = directory.comm, piece.primary
    owners = optional_rows(comm, piece.owners, len(entities.ids), "owners")
    if owners is None:
        return directory.lowest_holders
    if not comm.any(piece.owners_are_derived):
        check_copies(directory, entities.noun, entities.ids, {"owners": owners})
        return owners
    owners = directory.combine(owners, "min")
    return np.where(owners == NOBODY, directory.lowest_holders, owners)


def check_copies(directory: Directory, noun: str, ids: Array, columns: dict[str, Array]) -> None:
    """Refuse copies of one entity that have different data. Collective."""
    comm = directory.comm
    if comm.size == 1:
        return
    rows = np.flatnonzero(directory.copy_counts > 1)
    copies = Directory(comm, ids[rows])
    for name, column in columns.items():
        ours = column[rows]
        low, high = copies.combine(ours, "min"), copies.combine(ours, "max")
        if name == "coords":
            extent = comm.allreduce(np.abs(ours).max(initial=0), "max")
            high = np.where(high - low > _COORDINATE_TOLERANCE * extent, high, low)
        with comm.together():
            wrong = rows_differ(low, high)
            if wrong.any():
                raise InputError(
                    f"the ranks' copies of {noun} {listing(ids[rows[wrong]])} disagree on their "
                    f"{name}; give copies the same data, and check that {noun}_ids are global"
                )
