"""Who holds the mesh, and which rank owns each of the graph's vertices."""

import zlib

import numpy as np

from engpar_mesh.parallel.arguments import optional_rows
from engpar_mesh.parallel.arrays import Array, even_starts, rows_differ, scramble, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.piece import Piece
from engpar_mesh_adapters.model.selection import NOBODY

# Copies of a point may differ by this share of the largest coordinate: single-precision files do.
_COORDINATE_TOLERANCE = 1e-5


def check_same_mesh(comm: Comm, piece: Piece, first: int) -> None:
    """Several ranks claim to hold the whole mesh; hold them to it. Collective."""
    names = np.array([block.type for block in piece.blocks], str)
    contents = {
        "mesh": [*piece.nodes, piece.columns["points"]["coords"], piece.ids["points"], names],
        "owners": [] if piece.owners is None else [piece.owners],
        "cell_ids": [piece.ids["cells"]],
        "point_weights": [piece.columns["points"]["weights"]],
        "cell_weights": [piece.columns["cells"]["weights"]],
        "groups": [rows for name, rows in piece.columns[piece.primary].items() if name == "groups"],
    }
    own = {
        name: [zlib.crc32(as_bytes(one).data) for one in arrays]
        for name, arrays in contents.items()
    }
    firsts, is_holder = comm.bcast(own, first), len(piece.mesh.points) > 0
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
    starts = even_starts(len(piece.ids[piece.primary]), rank_count)
    return np.repeat(np.arange(rank_count, dtype=np.int32), np.diff(starts))


def own_pieces(
    piece: Piece, points: Points, columns: dict[str, Array]
) -> tuple[Array, Array | None]:
    """Each primary entity's owner, and whether this rank's copy is the one to send. Collective."""
    comm, ids, noun = points.comm, piece.ids[piece.primary], piece.primary[:-1]
    if piece.default_owners is not None:
        return _own_slices(piece, points, piece.default_owners)
    directory = points.directory if noun == "point" else Directory(comm, ids)
    if noun == "cell":
        offsets, nodes = piece.nodes
        sums = np.add.reduceat(take(scramble(points.ids), nodes), offsets[:-1])
        columns = {"points": sums} | columns
    _check_copies(directory, noun, ids, columns)
    owners, lowest = optional_rows(comm, piece.owners, len(ids), "owners"), directory.lowest_holders
    if owners is None:
        owners = lowest
    elif comm.any(piece.owners_are_derived):
        owners = directory.combine(owners, "min")
        owners = np.where(owners == NOBODY, lowest, owners)
    else:
        _check_copies(directory, noun, ids, {"owners": owners})
    return owners, lowest == comm.rank


def _own_slices(piece: Piece, points: Points, default: Array) -> tuple[Array, Array | None]:
    """Cells have no copies, and those of a point all came from one rank."""
    owners = optional_rows(points.comm, piece.owners, len(default), "owners")
    if piece.primary == "cells":
        return default if owners is None else owners, None
    if owners is not None and points.comm.any(piece.owners_are_derived):
        owners = points.directory.combine(owners, "min")
        owners[owners == NOBODY] = 0
    return (
        default if owners is None else owners,
        points.directory.lowest_holders == points.comm.rank,
    )


def with_groups_whole(comm: Comm, owners: Array, groups: Array) -> Array:
    """Each group goes to the lowest of its owners. Collective."""
    rows, owners = np.flatnonzero(groups >= 0), owners.copy()
    owners[rows] = Directory(comm, groups[rows]).combine(owners[rows], "min")
    return owners


def _check_copies(directory: Directory, noun: str, ids: Array, columns: dict[str, Array]) -> None:
    """Refuse copies of one entity that have different data. Collective."""
    comm = directory.comm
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
