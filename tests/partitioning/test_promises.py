"""All the goals at once, on random problems: the manual's promises, against naive code."""

import os

import numpy as np
import pytest
from scipy.spatial import Delaunay

import engpar_mesh as em
from partitioning.cases import Case, whole
from support.meshes import random_owners
from support.mpi import run_python, size_of
from support.paths import ROOT


class Problem:
    """A random mesh of triangles, with random goals."""

    def __init__(self, seed, comm):
        rng = np.random.default_rng(seed)
        count, self.shape = int(rng.choice([40, 300, 900])), [3, 5, (2, 2), (2, 3)][seed % 4]
        self.nparts, points = int(np.prod(self.shape)), rng.random((count, 2))
        cells, columns = Delaunay(points).simplices, (count, *[2][: rng.integers(2)])
        cell_weights = rng.integers(4, size=len(cells)) * 0.5
        weights = rng.integers(5, size=columns) * rng.choice([1, 0.3])
        self.case = Case(weights, [list(zip(cells.tolist(), cell_weights, strict=True))])
        self.groups = np.where(
            points[:, 0] < 0.1 * rng.integers(2), points[:, 1] * 10 // 1, -1
        ).astype(int)
        is_fixed = (rng.random(count) < 0.02 * rng.integers(2)) & (self.groups < 0)
        self.fixed = np.where(is_fixed, rng.integers(self.nparts, size=count), -1)
        self.start = (points[:, 0] ** 2 * rng.choice([2, self.nparts])).astype(int)
        targets = rng.uniform(1, 2, self.nparts) if rng.integers(2) else None
        criteria = rng.permutation(["vertices", "cells", "vertices+ghosts"])[: rng.integers(1, 3)]
        self.options = {
            "priorities": {str(key): float(rng.choice([1.03, 1.1, 1.3])) for key in criteria},
            "targets": targets,
            "effort": ["fast", "default", "strong"][seed % 3],
            "connected": seed % 5 == 4,
            "seed": seed,
        }
        owners = random_owners(rng, count, size_of(comm))
        g = em.from_mesh((points, [("triangle", cells)]), owners, comm=comm, groups=self.groups)
        held = {"vertices": weights[g.owned_ids], "cells": cell_weights[g.edges[0].ids]}
        self.comm, self.g = comm, g.with_weights(held)
        self.options["fixed"] = self.fixed[g.owned_ids]

    def checked(self, result):
        """All labels."""
        case, report, parts = self.case, result.report, whole(self.comm, self.g, result.parts)
        assert result.nparts == self.nparts > parts.max() >= parts.min() >= 0
        assert ((self.fixed < 0) | (self.fixed == parts)).all()
        for group in set(self.groups) - {-1}:
            assert len(set(parts[self.groups == group])) == 1
        imbalance = case.imbalance(parts, self.nparts, self.options["targets"])
        imbalance["cells"], pieces = imbalance.pop(0), case.pieces(parts, self.nparts)
        assert report.imbalance == pytest.approx(imbalance)
        assert report.pieces.tolist() == pieces.tolist()
        assert pieces.min() > 0
        assert report.volume["cells"] == pytest.approx(case.volume(parts))
        if isinstance(self.shape, tuple):
            assert report.node_volume["cells"] == pytest.approx(case.volume(parts // self.shape[1]))
        else:
            assert report.node_volume is None
        met = all(imbalance[key] <= most + 1e-10 for key, most in result.priorities.items())
        met &= not self.options["connected"] or pieces.max() == 1
        assert (result.met, result.reason is None) == (met, met)
        return parts

    def cost(self, parts):
        """What `balance` must not raise: the volume, or first that between nodes."""
        nodes = parts // self.shape[1] if isinstance(self.shape, tuple) else 0 * parts
        return round(self.case.volume(nodes), 9), round(self.case.volume(parts), 9)


@pytest.mark.long_on_ranks
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.long] * (seed > 1)) for seed in range(11)]
)
def test_promises(comm, seed):
    problem = Problem(seed, comm)
    g, shape, options = problem.g, problem.shape, problem.options
    first = em.partition(g, shape, threads=1, **options)
    parts = problem.checked(first)
    assert (em.partition(g, shape, threads=3, **options).parts == first.parts).all()

    again = em.balance(g, first.parts, shape, **options)
    after = problem.checked(again)
    if first.met:
        assert again.met
        assert problem.cost(after) <= problem.cost(parts)

    grown = em.balance(g, problem.start[g.owned_ids], shape, migration_cost=seed % 3 * 5, **options)
    has_moved = problem.checked(grown) != problem.start
    weights = problem.case.weights.reshape(len(parts), -1).sum(axis=1)
    assert grown.moved == pytest.approx(weights[has_moved].sum() / weights.sum())


@pytest.mark.long
@pytest.mark.timeout(900)
def test_no_kernel_reads_out_of_bounds(tmp_path):
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = "-m", "pytest", "-q", "-p", "no:cacheprovider", f"{__file__}::test_promises"
    run = run_python(None, *command, cwd=ROOT, env=variables, timeout=800)
    assert run.returncode == 0, run.stdout
