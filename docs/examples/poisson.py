"""Heat in a plate of two metals, by quadratic finite elements from scikit-fem.

    mpiexec -n 2 python docs/examples/poisson.py meshes/plate.vtu heat.pvtu

The left side is held at 1 and the right at 0, and the other two are insulated. Each line of
parallel plumbing is marked.
"""

import sys

import numpy as np
import skfem
from mpi4py import MPI
from scipy.sparse import csr_array
from skfem.helpers import dot, grad

import engpar_mesh as em

CONDUCTIVITY = {"steel": 1.0, "copper": 8.0}
TEMPERATURE = {"left": 1.0, "right": 0.0}
comm = MPI.COMM_WORLD  # plumbing


@skfem.BilinearForm
def conduction(u, v, w):
    return w.k * dot(grad(u), grad(v))


def assemble(dm, dofs):
    """The matrix. A rank holds every cell that touches its points, so its own rows are whole."""
    if not len(dm.cells):
        return csr_array((len(dofs), len(dofs)))
    triangles = dm.connectivity("cells", "points")[1].reshape(-1, 3)
    mesh = skfem.MeshTri(dm.coords[:, :2].T.copy(), triangles.T.copy(), sort_t=False)
    basis, k = skfem.Basis(mesh, skfem.ElementTriP2()), np.zeros((len(triangles), 1))
    for material, value in CONDUCTIVITY.items():
        k[dm.cells.sets[material]] = value
    ours = np.empty(basis.N, int)
    ours[basis.element_dofs.T.ravel()] = dofs.cell_dofs  # both list a cell's points, then its edges
    matrix = conduction.assemble(basis, k=k + 0 * basis.dx).tocoo()
    return csr_array((matrix.data, (ours[matrix.row], ours[matrix.col])), (len(dofs), len(dofs)))


def solve(dm):
    """Conjugate gradients, from the data "u" on points and edges if there is any, and into it."""
    dofs = dm.dof_layout(points=1, edges=1)  # plumbing
    on_points, on_edges = dofs.starts["points"], dofs.starts["edges"]
    u, is_free = np.zeros(len(dofs)), np.arange(len(dofs)) < dofs.n_owned
    u[on_points], u[on_edges] = dm.points.data.get("u", 0), dm.edges.data.get("u", 0)
    ends = dm.connectivity("edges", "points")[1].reshape(-1, 2)
    for side, value in TEMPERATURE.items():
        edges = dm.edges.sets[side]
        held = np.r_[on_edges[edges], on_points[ends[edges].ravel()]]
        u[held], is_free[held] = value, False
    matrix = assemble(dm, dofs)

    def times(vector):
        dofs.update_ghosts(vector)  # plumbing
        return is_free * (matrix @ vector)

    def inner(a, b):
        return comm.allreduce(a @ (is_free * b))  # plumbing

    residual = -times(u)
    direction, size, steps = residual.copy(), inner(residual, residual), 0
    while size > 1e-24:
        image = times(direction)
        length = size / inner(direction, image)
        u, residual = u + length * direction, residual - length * image
        size, last_size = inner(residual, residual), size
        direction, steps = residual + size / last_size * direction, steps + 1
    dm.points.data["u"], dm.edges.data["u"] = u[on_points], u[on_edges]
    return steps


def main(mesh_path, output_path):
    dm = em.distribute(mesh_path, comm=comm, periodic=False)  # plumbing
    dm = dm.migrate(em.partition(dm.graph).parts)  # plumbing
    steps = solve(dm)

    # Suppose that the physics has become three times as costly where the plate is hot.
    cost = np.where(dm.points.data["u"][: dm.points.n_owned] > 0.8, 3, 1)
    g = dm.graph.with_weights({"vertices": cost})  # plumbing
    balanced = em.balance(g, priorities={"vertices": 1.05})  # plumbing
    dm.migrate(balanced.parts).write(output_path)  # plumbing

    more_steps = solve(em.distribute(output_path, "part", comm=comm, periodic=False))  # plumbing
    if comm.rank == 0:  # plumbing
        print(f"{steps} steps, and {more_steps} more after moving {balanced.moved:.0%} of the load")


if __name__ == "__main__":
    main(*sys.argv[1:])
