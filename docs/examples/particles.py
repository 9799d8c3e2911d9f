"""Particles that drift round a vortex in a square of triangles, and take their load with them.

    mpiexec -n 2 python docs/examples/particles.py meshes/plate.vtu swirl.pvd 0.5
    mpiexec -n 3 python docs/examples/particles.py swirl.pvd swirl.pvd 1

The second line goes on from where the first one stopped. Each parallel line is marked.
"""

import sys

import numpy as np
from mpi4py import MPI

import engpar_mesh as em

STEP = 1 / 128  # a particle must move less than a cell's width, to stay among the ghosts
STEPS_PER_OUTPUT = 16


def velocity(places):
    x, y = np.pi * places.T
    return np.column_stack([np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y)])


def seeded(dm):
    """Five particles in each cell on the left. Each is its place, and then where it began."""
    corners = dm.coords[dm.connectivity("cells", "points")[1].reshape(-1, 3), :2]
    cells = np.flatnonzero(corners[:, :, 0].max(axis=1) < 0.3)
    shares = np.array([[6, 2, 2], [2, 6, 2], [2, 2, 6], [4, 3, 3], [3, 3, 4]]) / 10
    places = (shares @ corners[cells]).reshape(-1, 2)
    return em.Ragged.grouped(np.hstack([places, places]), np.repeat(cells, 5), len(dm.cells))


def located(dm, places, cells):
    """The cell at each place, by walking from its last one through the face that it is beyond."""
    shape, cell_faces = dm.geometry(), dm.connectivity("cells", "faces")[1].reshape(-1, 3)
    while True:
        faces = cell_faces[cells]
        is_left = dm.face_cells[faces, 0] == cells[:, None]
        across = np.where(is_left, dm.face_cells[faces, 1], dm.face_cells[faces, 0])
        offsets = places[:, None] - shape.face_centres[faces, :2]
        beyond = (offsets * shape.normals[faces, :2]).sum(axis=2) * np.where(is_left, 1, -1)
        is_open = (beyond > 1e-14) & (across >= 0)
        if not is_open.any():
            return cells
        exits = across[np.arange(len(cells)), is_open.argmax(axis=1)]
        cells = np.where(is_open.any(axis=1), exits, cells)


def drifted(dm, particles):
    """The same particles a step later, by the midpoint rule."""
    values, places = particles.values.copy(), particles.values[:, :2]
    values[:, :2] += STEP * velocity(places + STEP / 2 * velocity(places))
    return em.Ragged.grouped(values, located(dm, values[:, :2], particles.rows), len(dm.cells))


def main(input_path, output_path, end):
    comm = MPI.COMM_WORLD  # parallel
    dm = em.distribute(input_path, comm=comm, primary="cells")  # parallel
    if "particles" not in dm.cells.data:
        dm.cells.data["particles"] = seeded(dm)
        dm = dm.migrate(em.partition(dm.graph).parts)  # parallel
    for step in range(round((dm.time or 0) / STEP) + 1, round(float(end) / STEP) + 1):
        own = dm.cells.data["particles"][: dm.cells.n_owned]  # parallel
        dm.cells.data["particles"] = particles = drifted(dm, own)
        dm.cells.accumulate(particles)  # parallel
        dm = dm.rebalance(1 + particles.counts)  # parallel
        if step % STEPS_PER_OUTPUT == 0:
            dm.write(output_path, time=step * STEP)  # parallel


if __name__ == "__main__":
    main(*sys.argv[1:])
