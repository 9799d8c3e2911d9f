"""The manual's solvers, under mpiexec, against serial ones that use nothing of the package."""

import re

import numpy as np
import pytest
import skfem
from skfem.models.poisson import laplace

import engpar_mesh as em
import make_meshes
from support.mpi import RANK_COUNTS, run_python
from support.paths import ROOT

EXAMPLES = ROOT / "docs" / "examples"


def run_example(name, ranks, mesh, folder):
    em.write_mesh(folder / "in.vtu", mesh)
    run = run_python(ranks, EXAMPLES / name, folder / "in.vtu", folder / "out.pvtu")
    assert run.returncode == 0, run.stderr
    return em.distribute(folder / "out.pvtu"), run.stdout


def serial_poisson(mesh):
    """The temperature at the points, then at the middles of the edges; and where those are."""
    triangles = skfem.MeshTri(mesh.points[:, :2].T.copy(), mesh.cells[0].data.T.copy())
    basis = skfem.Basis(triangles, skfem.ElementTriP2())
    copper = basis.with_elements(mesh.cell_sets["copper"][0])
    x = basis.doflocs[0]
    matrix, held = (
        laplace.assemble(basis) + 7 * laplace.assemble(copper),
        np.abs(x - 0.5) > 0.5 - 1e-9,
    )
    return skfem.solve(
        *skfem.condense(matrix, x=1.0 * (x < 1e-9), D=np.flatnonzero(held))
    ), basis.doflocs.T


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_poisson_equals_a_serial_solve_and_restarts_from_it(ranks, tmp_path):
    mesh = make_meshes.plate(12)
    dm, said = run_example("poisson.py", ranks, mesh, tmp_path)
    expected, places = serial_poisson(mesh)
    ours = np.r_[dm.coords, dm.geometry().face_centres][:, :2]
    u = np.r_[dm.points.data["u"], dm.edges.data["u"]]
    assert (
        np.abs(u[np.lexsort(ours.round(9).T)] - expected[np.lexsort(places.round(9).T)]).max()
        < 1e-10
    )
    written = em.read_mesh(tmp_path / "out.pvtu").point_data
    loads = np.bincount(written["part"], np.where(written["u"] > 0.8, 3, 1))
    assert set(written["part"]) == set(range(ranks))
    assert loads.max() <= 1.05 * loads.mean()
    more_steps, moved = map(int, re.search(r"(\d+) more after moving (\d+)%", said).groups())
    assert more_steps <= 2
    if ranks != 2:  # two parts may share the hot side evenly from the start
        assert (moved > 0) == (ranks > 1)


def test_poisson_has_little_plumbing():
    lines = (EXAMPLES / "poisson.py").read_text().splitlines()
    parallel = r"\b(em|comm|MPI|graph)\.|\.(dof_layout|update_ghosts|migrate|write)\("
    plumbing = [line for line in lines if re.search(parallel, line)]
    assert all(line.endswith("# plumbing") for line in plumbing)
    assert len(plumbing) <= 12


def serial_advection(mesh, steps):
    xy, cells = mesh.points[:, :2], [nodes for block in mesh.cells[:-1] for nodes in block.data]
    sides = [list(zip(nodes, np.roll(nodes, -1), strict=True)) for nodes in cells]
    areas = np.array([sum(np.linalg.det(xy[[a, b]]) for a, b in its) / 2 for its in sides])
    same = np.arange(len(xy))
    same[mesh.field_data["periodic_pairs"][:, 0]] = mesh.field_data["periodic_pairs"][:, 1]
    cell_on_left = {(same[a], same[b]): cell for cell, its in enumerate(sides) for a, b in its}
    rates, inflow = np.zeros((len(cells), len(cells))), np.zeros(len(cells))
    for cell, its in enumerate(sides):
        for a, b in its:
            outflow = np.linalg.det([[1, 1.5], xy[b] - xy[a]])
            source = cell if outflow > 0 else cell_on_left.get((same[b], same[a]))
            if source is not None:
                rates[cell, source] -= outflow
            elif abs((xy[a, 1] + xy[b, 1]) / 2 - 0.7) < 0.2:
                inflow[cell] -= outflow
    dye = np.zeros(len(cells))
    for _ in range(steps):
        dye = dye + 0.5 / steps * (rates @ dye + inflow) / areas
    return dye, np.array([xy[nodes, 1].max() for nodes in cells])


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_advection_crosses_the_periodic_sides_and_equals_a_serial_run(ranks, tmp_path):
    mesh = make_meshes.plate(12, mixed=True)
    dm, said = run_example("advection.py", ranks, mesh, tmp_path)
    expected, heights = serial_advection(mesh, int(said.split()[0]))
    assert np.abs(dm.cells.gather(dm.cells.data["dye"]) - expected).max() < 1e-12
    assert expected[heights < 0.2].max() > 0.5
