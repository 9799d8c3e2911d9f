"""Subgraphs on ranks of their own, against the cells that each group has a point of."""

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh.graph.ngraph import share_of
from engpar_mesh.partitioning.options import Options, Shape
from engpar_mesh.partitioning.placement.subproblems import solve_subgraphs
from engpar_mesh.partitioning.problem import Problem
from support.paths import MESHES


@pytest.mark.parametrize("used", [[0, 1], [1], [0, 2, 3], [0, 1, 2, 3, 4, 6, 7]])
def test_a_subgraph_has_its_groups_points_and_their_cells(comm, used):
    mesh, rng = em.read_mesh(MESHES / "square.vtu"), np.random.default_rng(len(used))
    size = 1 if comm is None else comm.size
    owners = rng.integers(max(size - 1, 1), size=len(mesh.points))
    groups = rng.choice([-1, *used, used[-1]], len(owners)).astype(np.int32)
    g = em.from_mesh(mesh, owners, comm=comm, point_weights=np.arange(len(owners)))
    request = Options.checked(share_of(g, "test"), Shape(2), None, None, None, False)
    level = Problem.of(request, np.zeros(len(g.owned_ids), np.int32)).level

    def solve(group, subgraph):
        ids = subgraph.vertices.weights[:, -1].astype(int)
        assert (groups[ids] == group).all()
        local = subgraph.halo.extend(ids)
        cut = subgraph.measure_edges((local % 2).astype(np.int32), 2)
        load = cut.loads.sum() + subgraph.vertices.weights[:, 0].sum()
        return 10_000 * ids + int(subgraph.comm.allreduce(load))

    found = solve_subgraphs(level, groups[g.owned_ids], 8, solve)
    cells = [cell for block in mesh.cells if block.dim == 2 for cell in block.data]
    loads = [sum(len(set(cell[groups[cell] == group] % 2)) for cell in cells) for group in range(8)]
    expected = np.where(groups < 0, -1, 10_000 * np.arange(len(groups)) + np.take(loads, groups))
    assert found.tolist() == expected[g.owned_ids].tolist()
