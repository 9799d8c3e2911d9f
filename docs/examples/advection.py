"""Upwind finite volumes: a blob carried round a vortex in the unit square.

    mpiexec -n 2 python docs/examples/advection.py meshes/square.vtu blob.vtu

The cells are the graph's vertices, and each face is an edge that joins the one or two beside it.
"""

import sys

import numpy as np
from mpi4py import MPI

import engpar_mesh as em


def cross(a, b):
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def geometry(g):
    """The owned cells' areas; and each inner face's two cells, and the flow between them."""
    faces, points, centres = g.edges["faces"], g.edges["points"], g.coords[:, :2]
    ends = points.coords[np.searchsorted(points.ids, faces.corners), :2]
    spokes = np.repeat(ends, faces.degrees, axis=0) - centres[faces.pins, None]
    turns = cross(spokes[:, 0], spokes[:, 1])
    areas = np.bincount(faces.pins, np.abs(turns) / 2, len(centres))[: g.n_owned]

    is_inner = faces.degrees == 2
    first = faces.offsets[:-1][is_inner]
    stream = np.sin(np.pi * ends[is_inner]).prod(axis=2) / np.pi
    flows = np.sign(turns[first]) * (stream[:, 1] - stream[:, 0])
    return areas, faces.pins[first], faces.pins[first + 1], flows


def main(mesh_path, output_path, duration=0.5):
    comm = MPI.COMM_WORLD
    g = em.from_mesh(mesh_path, comm=comm, primary="cells", edge_types=["faces", "points"])
    g = em.migrate(g, em.partition(g).parts).graph
    areas, left, right, flows = geometry(g)

    def per_cell(cells, amounts):
        return np.bincount(cells, amounts, len(g.coords))[: g.n_owned]

    traffic = per_cell(left, np.abs(flows)) + per_cell(right, np.abs(flows))
    steps = int(duration * comm.allreduce((traffic / areas).max(initial=0), MPI.MAX)) + 1
    density = np.exp(-60 * ((g.coords[:, :2] - [0.5, 0.25]) ** 2).sum(axis=1))
    owned = density[: g.n_owned]
    mass = comm.allreduce(areas @ owned)
    for _ in range(steps):
        fluxes = flows * np.where(flows > 0, density[left], density[right])
        owned += duration / steps * (per_cell(right, fluxes) - per_cell(left, fluxes)) / areas
        g.update_ghosts(density)

    final_mass, density = comm.allreduce(areas @ owned), g.gather(density)
    if comm.rank == 0:
        mesh = em.read_mesh(mesh_path)
        block_ends = np.cumsum([len(block) for block in mesh.cells])
        mesh.cell_data["density"] = np.split(density, block_ends[:-1])
        em.write_mesh(output_path, mesh)
        print(f"{steps} steps; the mass changed by {final_mass / mass - 1:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
