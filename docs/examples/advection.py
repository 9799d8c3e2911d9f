"""Upwind finite volumes: dye flows in on the left, and up through a periodic top and bottom.

mpiexec -n 2 python docs/examples/advection.py meshes/plate.vtu dye.pvtu
"""

import sys

import numpy as np
from mpi4py import MPI

import engpar_mesh as em

VELOCITY = np.array([1.0, 1.5])


def main(mesh_path, output_path, duration=0.5):
    comm = MPI.COMM_WORLD
    dm = em.distribute(mesh_path, comm=comm, primary="cells", ghosts_by="faces", periodic=True)
    dm = dm.migrate(em.partition(dm.graph).parts)
    shape, n_owned = dm.geometry(), dm.cells.n_owned
    flows, (left, right) = shape.normals[:, :2] @ VELOCITY, dm.face_cells.T

    # Each owned cell's faces, and the flow out through them. A periodic face is its left cell's.
    offsets, faces = dm.connectivity("cells", "faces")
    cells, faces = (
        np.repeat(np.arange(n_owned), np.diff(offsets[: n_owned + 1])),
        faces[: offsets[n_owned]],
    )
    is_left = left[faces] == cells
    outflows = np.where(is_left, flows[faces], -flows[faces])
    upwind = np.where(outflows > 0, cells, np.where(is_left, right[faces], left[faces]))

    inlet, dye_in = dm.faces.sets["left"], np.zeros(len(dm.faces))
    dye_in[inlet] = np.abs(shape.face_centres[inlet, 1] - 0.7) < 0.2

    def loss(rows):
        carried = np.where(upwind[rows] < 0, dye_in[faces[rows]], dye[upwind[rows]])
        return np.bincount(cells[rows], outflows[rows] * carried, n_owned)

    rates = np.bincount(cells, np.maximum(outflows, 0), n_owned) / shape.volumes[:n_owned]
    steps = int(duration * comm.allreduce(rates.max(initial=0), MPI.MAX)) + 1
    dye = dm.cells.data["dye"] = np.zeros(len(dm.cells))
    border = offsets[dm.cells.n_interior]  # the cells before it have no ghost beside them
    for _ in range(steps):
        with dm.cells.begin_update_ghosts(dye):
            interior_loss = loss(slice(border))
        total_loss = interior_loss + loss(slice(border, None))
        dye[:n_owned] -= duration / steps * total_loss / shape.volumes[:n_owned]

    dm.write(output_path)
    amount = comm.allreduce(shape.volumes[:n_owned] @ dye[:n_owned])
    if comm.rank == 0:
        print(f"{steps} steps; the plate holds {amount:.4f} of dye")


if __name__ == "__main__":
    main(*sys.argv[1:])
