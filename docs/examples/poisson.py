"""Finite elements for -div grad u = f on the unit square, in triangles and quads.

    mpiexec -n 2 python docs/examples/poisson.py meshes/square.vtu solution.vtu

The exact solution is sin(pi x) sin(pi y). Each line of parallel plumbing is marked.
"""

import sys

import numpy as np
from mpi4py import MPI
from scipy.sparse import coo_array

import engpar_mesh as em


def reference_elements():
    """Per cell type: quadrature weights, and the shape functions and their slopes at its points."""
    values = (np.ones((3, 3)) + 3 * np.eye(3)) / 6
    slopes = np.tile([[-1, -1], [1, 0], [0, 1]], (3, 1, 1))
    yield "triangle", np.full(3, 1 / 6), values, slopes
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    factors = (1 + corners[:, None] * corners / np.sqrt(3)) / 2
    yield "quad", np.ones(4), factors.prod(axis=2), corners / 2 * factors[:, :, ::-1]


def assemble(g):
    """The owned rows of the matrix and of the right-hand side.

    A rank holds every cell that touches one of its vertices, so these rows need no messages.
    """
    cells, xy, count = g.edges["cells"], g.coords[:, :2], len(g.coords)
    matrix, load = coo_array((count, count)).tocsr(), np.zeros(count)
    for name, weights, values, slopes in reference_elements():
        starts = cells.offsets[:-1][cells.cell_types == name]
        nodes = cells.pins[starts[:, None] + np.arange(values.shape[1])]
        jacobians = np.einsum("cnx,qnr->cqxr", xy[nodes], slopes)
        gradients = slopes @ np.linalg.inv(jacobians)
        areas = np.abs(np.linalg.det(jacobians)) * weights
        stiffness = np.einsum("cq,cqix,cqjx->cij", areas, gradients, gradients)
        rows, columns = np.broadcast_arrays(nodes[:, :, None], nodes[:, None, :])
        matrix += coo_array((stiffness.ravel(), (rows.ravel(), columns.ravel())), matrix.shape)
        source = 2 * np.pi**2 * np.sin(np.pi * (values @ xy[nodes])).prod(axis=2)
        np.add.at(load, nodes, (areas * source) @ values)
    is_inside = ((xy > 1e-9) & (xy < 1 - 1e-9)).all(axis=1)  # u stays 0 on the boundary
    return matrix.multiply(is_inside[:, None]).tocsr()[: g.n_owned], (load * is_inside)[: g.n_owned]


def solve(g, comm, u):
    """Conjugate gradients from the guess `u`, which has a value per owned vertex."""
    matrix, load = assemble(g)
    with_ghosts = np.zeros(matrix.shape[1])

    def times(vector):
        with_ghosts[: len(vector)] = vector
        g.update_ghosts(with_ghosts)  # plumbing
        return matrix @ with_ghosts

    def dot(a, b):
        return comm.allreduce(a @ b)  # plumbing

    direction = residual = load - times(u)
    size, goal, steps = dot(residual, residual), 1e-24 * dot(load, load), 0
    while size > goal:
        image = times(direction)
        length = size / dot(direction, image)
        u, residual = u + length * direction, residual - length * image
        size, last_size = dot(residual, residual), size
        direction, steps = residual + size / last_size * direction, steps + 1
    return u, steps


def main(mesh_path, output_path):
    comm = MPI.COMM_WORLD  # plumbing
    g = em.from_mesh(mesh_path, comm=comm, cell_weights={"triangle": 1, "quad": 2})  # plumbing
    g = em.migrate(g, em.partition(g).parts).graph  # plumbing
    u, steps = solve(g, comm, np.zeros(g.n_owned))

    # Suppose that the physics has become three times as costly in the lower left corner.
    cost = np.where(g.coords[: g.n_owned].sum(axis=1) < 0.7, 3, 1)
    g = g.with_weights({"vertices": cost})  # plumbing
    balanced = em.balance(g, priorities={"vertices": 1.05})  # plumbing
    move = em.migrate(g, balanced.parts)  # plumbing
    g, u = move.graph, move.vertex_data(u)  # plumbing
    u, more_steps = solve(g, comm, u)

    u, parts = g.gather(u), g.gather(np.full(g.n_owned, comm.rank))  # plumbing
    if comm.rank == 0:  # plumbing
        mesh = em.read_mesh(mesh_path)  # plumbing
        mesh.point_data["u"] = u
        em.write_mesh(output_path, mesh, parts)  # plumbing
        error = np.abs(u - np.sin(np.pi * mesh.points[:, :2]).prod(axis=1)).max()
        print(f"{steps} steps, and {more_steps} more after moving {balanced.moved:.0%} of the load")
        print(f"largest error {error:.2e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
