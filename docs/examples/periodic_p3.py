"""u - div grad u = f on a periodic mesh of triangles, by cubic finite elements.

    mpiexec -n 2 python docs/examples/periodic_p3.py meshes/plate.vtu cubic.pvtu

Periodic copies share their unknowns, so the seam needs no code. Any other side is insulated.
"""

import sys

import numpy as np
from mpi4py import MPI

import engpar_mesh as em

comm = MPI.COMM_WORLD
#: A cell's nodes, as shares of its corners: the corners, two along each edge, and the middle.
NODES = [[3, 0, 0], [0, 3, 0], [0, 0, 3], [2, 1, 0], [1, 2, 0]]
NODES = np.array([*NODES, [0, 2, 1], [0, 1, 2], [1, 0, 2], [2, 0, 1], [1, 1, 1]]) / 3


def source(x, y):
    return np.cos(2 * np.pi * x) * np.sin(2 * np.pi * y + 1) + np.sin(4 * np.pi * y)


def reference_matrices():
    """On the unit triangle, the integrals of products of the basis, and of its derivatives."""
    i, j = np.array([(i, j) for i in range(4) for j in range(4 - i)]).T
    basis = np.linalg.inv(NODES[:, 1:2] ** i * NODES[:, 2:] ** j)
    roots, sizes = np.polynomial.legendre.leggauss(4)
    x, t = (grid.reshape(-1, 1) for grid in np.meshgrid((roots + 1) / 2, (roots + 1) / 2))
    y, weights = t * (1 - x), (np.outer(sizes, sizes).reshape(-1, 1) * (1 - x) / 4).ravel()
    powers = x**i * y**j
    values, slopes = powers @ basis, np.array([i * powers / x, j * powers / y]) @ basis
    return (
        np.einsum("q,qm,qn->mn", weights, values, values),
        np.einsum("q,aqm,bqn->abmn", weights, slopes, slopes),
    )


def solve(dm):
    """The solution at the ten nodes of each held cell."""
    dofs, count = dm.dof_layout(points=1, edges=2, cells=1), dm.cells.n_owned
    unknowns = dofs.cell_dofs.reshape(-1, 10).copy()
    # An edge's two unknowns run its own way, which may be against the cell's.
    on_edges = unknowns[:, 3:9].reshape(-1, 2)
    is_reversed = dm.orientations("edges")[:, None] < 0
    unknowns[:, 3:9] = np.where(is_reversed, on_edges[:, ::-1], on_edges).reshape(-1, 6)

    corners = dm.coords[dm.connectivity("cells", "points")[1].reshape(-1, 3)[:count], :2]
    sides, (mass, stiffness) = corners[:, 1:] - corners[:, :1], reference_matrices()
    scales = np.abs(np.linalg.det(sides))[:, None, None]
    metrics = np.linalg.inv(sides @ sides.transpose(0, 2, 1))
    matrices = scales * (mass + np.einsum("cab,abmn->cmn", metrics, stiffness))

    def assembled(blocks, values):
        """Each rank adds up its own cells, and then all copies get the total."""
        total = np.zeros(len(dofs))
        np.add.at(total, unknowns[:count], np.einsum("cmn,cn->cm", blocks, values))
        dofs.accumulate(total)
        dofs.update_ghosts(total)
        return total

    def inner(a, b):
        return comm.allreduce(a[: dofs.n_owned] @ b[: dofs.n_owned])

    residual = assembled(scales * mass, source(*np.moveaxis(NODES @ corners, 2, 0)))
    u, direction, size = np.zeros(len(dofs)), residual, inner(residual, residual)
    while size > 1e-28:  # conjugate gradients
        image = assembled(matrices, direction[unknowns[:count]])
        length = size / inner(direction, image)
        u, residual = u + length * direction, residual - length * image
        size, last_size = inner(residual, residual), size
        direction = residual + size / last_size * direction
    dm.points.data["u"] = u[dofs.starts["points"]]
    return u[unknowns]


def main(mesh_path, output_path):
    dm = em.distribute(mesh_path, comm=comm, primary="cells")
    dm = dm.migrate(em.partition(dm.graph).parts)
    dm.cells.data["u at the nodes"] = solve(dm)
    dm.write(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
