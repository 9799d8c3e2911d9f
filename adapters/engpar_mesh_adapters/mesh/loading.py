"""From the `mesh` argument on every rank to each rank's piece."""

import os
from dataclasses import replace

from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.mesh import left_out
from engpar_mesh_adapters.mesh.piece import Piece, Request
from engpar_mesh_adapters.mesh.source import Source
from engpar_mesh_adapters.model.selection import as_names, choose_types


def check_primary(primary: object) -> None:
    if primary not in ("points", "cells"):
        raise InputError(f'primary must be "points" or "cells", not {primary!r}')


def load_piece(
    comm: Comm, mesh: object, request: Request, cell_types: object
) -> tuple[Piece, list[str], list[str]]:
    """The piece, the types that count as cells, and all types on any rank. Collective."""
    with comm.together() as agreed:
        check_primary(request.primary)
        agreed["primary"] = request.primary
        agreed["index_base"] = as_integer(request.first_id, "index_base", 0, 1)
        wanted = None if cell_types is None else sorted(as_names(cell_types, "cell_types"))
        agreed["cell_types"] = wanted
    source, request = load_source(comm, mesh, request)
    present = sorted(comm.union(source.cell_types))
    chosen = choose_types(present, wanted)
    with comm.together():
        piece = Piece(source.choose(chosen), request, comm.size)
    left_out.warn_of_idle_weights(request.cell_weights, chosen, present)
    if wanted is None:
        left_out.warn_of_shells(comm, piece, chosen, present)
    return piece, chosen, present


def load_source(
    comm: Comm, mesh: object, request: Request, side_sets: bool = False
) -> tuple[Source, Request]:
    """One rank reads a path that all name, unless it is a set with a file per part."""
    path = os.fspath(mesh) if isinstance(mesh, str | os.PathLike) else None
    is_common = not comm.any(comm.bcast(path) != path)
    with comm.together():
        if path is None:
            return Source.of(mesh, request.first_id), request
        from engpar_mesh_adapters.files.read import load_mesh, read_share

        share = read_share(path, comm.rank, comm.size) if is_common else None
        if share is None:
            reads = comm.rank == 0 or not is_common
            return Source.of(load_mesh(path, side_sets=side_sets) if reads else None), request
        if request.point_ids is None:
            request = replace(request, point_ids="point_ids")
        if request.cell_ids is None and share.cell_ids is not None:
            request = replace(request, cell_ids="cell_ids")
        return Source.of(share), request
