"""From the `mesh` argument on every rank to each rank's `LocalMesh`."""

import os

import numpy as np

from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.mesh.options import Options
from engpar_mesh_adapters.model.conversion import from_meshio
from engpar_mesh_adapters.model.mesh import LocalMesh


def no_mesh() -> LocalMesh:
    return LocalMesh(np.empty((0, 0)), [])


def load(comm: Comm, mesh: object, options: Options, needs_sets: bool = False) -> LocalMesh:
    """One rank reads a path that all name, unless it is a set with a file per part. Collective."""
    path = os.fspath(mesh) if isinstance(mesh, str | os.PathLike) else None
    is_common = not comm.any(comm.bcast(path) != path)
    needs_sets = needs_sets or options.cut_faces is not None or bool(options.kept_sets())
    with comm.together():
        if mesh is None or isinstance(mesh, LocalMesh):
            return mesh or no_mesh()
        is_slice = options.connectivity == "global"
        if path is None:
            return from_meshio(
                mesh, 0 if is_slice else options.index_base, not needs_sets, is_slice
            )
        if is_slice:
            raise InputError('connectivity="global" is for arrays; a file needs no such option')
        from engpar_mesh_adapters.files.read import load_mesh, read_share

        if (
            is_common
            and (piece := read_share(path, comm.rank, comm.size, options.step)) is not None
        ):
            return piece
        reads = comm.rank == 0 or not is_common
        return load_mesh(path, step=options.step) if reads else no_mesh()
