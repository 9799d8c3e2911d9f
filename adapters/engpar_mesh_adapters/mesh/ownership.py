"""Who holds the mesh, and which rank owns each of the graph's vertices."""

import zlib

import numpy as np

from engpar_mesh.parallel.arguments import optional_rows
from engpar_mesh.parallel.arrays import Array, even_starts, rows_differ, scramble, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh.parallel.ragged import spread
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.piece import Piece
from engpar_mesh_adapters.model.blocks import Csr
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
    owners, default = optional_rows(comm, piece.owners, len(ids), "owners"), piece.default_owners
    # In slices, cells have no copies, and those of a point all came from one rank.
    if default is not None and (noun == "cell" or piece.mesh.extent == "slice"):
        return default if owners is None else owners, None
    directory = points.directory if noun == "point" else Directory(comm, ids)
    if noun == "cell":
        rows = np.flatnonzero(directory.copy_counts > 1)
        sums = point_sums(take_rows(*piece.nodes, rows), points.ids)
        columns = {"points": spread(sums, rows, len(ids))} | columns
    lowest, is_derived = directory.lowest_holders, comm.any(piece.owners_are_derived)
    if default is None:
        given = {} if owners is None or is_derived else {"owners": owners}
        _check_copies(directory, noun, ids, columns | given)
    if owners is None:
        owners = lowest if default is None else default
    elif is_derived:
        owners = directory.combine(owners, "min")
        owners = np.where(owners == NOBODY, lowest if default is None else 0, owners)
    return owners, lowest == comm.rank


def point_sums(cells: Csr, point_ids: Array) -> Array:
    """Equal for cells on the same points, in any order."""
    return np.add.reduceat(scramble(take(point_ids, cells[1])), cells[0][:-1])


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
