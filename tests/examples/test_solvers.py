"""The manual's solvers, under mpiexec, against serial ones that use nothing of the package."""

import re
from itertools import product

import meshio
import numpy as np
import pytest

import make_meshes
from support.mpi import RANK_COUNTS, run_python
from support.paths import ROOT

EXAMPLES = ROOT / "docs" / "examples"


def run_example(name, ranks, mesh, folder):
    mesh.write(folder / "in.vtu")
    run = run_python(ranks, EXAMPLES / name, folder / "in.vtu", folder / "out.vtu")
    assert run.returncode == 0, run.stderr
    return meshio.read(folder / "out.vtu"), run.stdout


def cells_of(mesh):
    return [nodes for block in mesh.cells for nodes in block.data]


def quadrature(corner_count):
    if corner_count == 3:
        for r, s in [(1 / 6, 1 / 6), (2 / 3, 1 / 6), (1 / 6, 2 / 3)]:
            yield 1 / 6, [1 - r - s, r, s], [[-1, 1, 0], [-1, 0, 1]]
        return
    for r, s in product([0.5 - 12**-0.5, 0.5 + 12**-0.5], repeat=2):
        values = [(1 - r) * (1 - s), r * (1 - s), r * s, (1 - r) * s]
        yield 1 / 4, values, [[s - 1, 1 - s, s, -s], [r - 1, -r, r, 1 - r]]


def exact(xy):
    return np.sin(np.pi * xy[..., 0]) * np.sin(np.pi * xy[..., 1])


def serial_poisson(mesh):
    xy = mesh.points[:, :2]
    matrix, load, u = np.zeros((len(xy), len(xy))), np.zeros(len(xy)), np.zeros(len(xy))
    for nodes in cells_of(mesh):
        for weight, values, slopes in quadrature(len(nodes)):
            jacobian = np.array(slopes) @ xy[nodes]
            gradients, area = np.linalg.solve(jacobian, slopes), weight * np.linalg.det(jacobian)
            matrix[np.ix_(nodes, nodes)] += area * gradients.T @ gradients
            load[nodes] += area * 2 * np.pi**2 * exact(values @ xy[nodes]) * np.array(values)
    inside = exact(xy) > 1e-9
    u[inside] = np.linalg.solve(matrix[np.ix_(inside, inside)], load[inside])
    return u


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_poisson_equals_a_serial_solve_and_converges_at_second_order(ranks, tmp_path):
    errors = []
    for n in (12, 24):
        mesh = make_meshes.square(n)
        result, said = run_example("poisson.py", ranks, mesh, tmp_path)
        u = result.point_data["u"]
        assert np.abs(u - serial_poisson(mesh)).max() < 1e-10
        assert set(result.point_data["part"]) == set(range(ranks))
        more_steps, moved = map(int, re.search(r"(\d+) more after moving (\d+)%", said).groups())
        assert more_steps <= 2
        assert (moved > 0) == (ranks > 1)
        errors.append(np.sqrt(np.mean((u - exact(mesh.points)) ** 2)))
    assert 1.8 < np.log2(errors[0] / errors[1]) < 2.2


def test_poisson_has_little_plumbing():
    lines = (EXAMPLES / "poisson.py").read_text().splitlines()
    plumbing = [line for line in lines if re.search(r"\b(em|comm|MPI|move)\.|\bg\.\w+\(", line)]
    assert all(line.endswith("# plumbing") for line in plumbing)
    assert len(plumbing) <= 15


def serial_advection(mesh, steps):
    xy, cells = mesh.points[:, :2], cells_of(mesh)
    sides = [list(zip(nodes, np.roll(nodes, -1), strict=True)) for nodes in cells]
    cell_on_left = {side: cell for cell, its in enumerate(sides) for side in its}
    areas = np.array([sum(np.linalg.det(xy[[a, b]]) for a, b in its) / 2 for its in sides])
    rates = np.zeros((len(cells), len(cells)))
    for (a, b), cell in cell_on_left.items():
        outflow = (exact(xy[b]) - exact(xy[a])) / np.pi
        if (b, a) in cell_on_left and outflow > 0:
            rates[[cell, cell_on_left[b, a]], cell] += -outflow, outflow
    centres = np.array([xy[nodes].mean(axis=0) for nodes in cells])
    start = density = np.exp(-60 * ((centres - [0.5, 0.25]) ** 2).sum(axis=1))
    for _ in range(steps):
        density = density + 0.5 / steps * rates @ density / areas
    return areas, start, density


@pytest.mark.parametrize("ranks", RANK_COUNTS)
def test_advection_conserves_mass_and_equals_a_serial_run(ranks, tmp_path):
    mesh = make_meshes.square(12)
    result, said = run_example("advection.py", ranks, mesh, tmp_path)
    density = np.concatenate(result.cell_data["density"])
    areas, start, expected = serial_advection(mesh, int(said.split()[0]))
    assert np.abs(density - expected).max() < 1e-12
    assert areas @ density == pytest.approx(areas @ start, rel=1e-13)
    assert np.abs(density - start).max() > 0.5
