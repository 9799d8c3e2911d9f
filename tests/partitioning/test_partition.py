import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh.partitioning.initial import pool
from partitioning.cases import Case, grid, grid_graph, plain_grid, random_case, whole
from support.meshes import random_owners
from support.mpi import allgather, size_of
from support.paths import MESHES

VERTICES_ONLY = {"vertices": 1.05}


@pytest.mark.parametrize("start", ["blocks", "one rank", "scattered"])
def test_a_grid_is_cut_nearly_into_squares_from_any_distribution(comm, start):
    count, size = 72 * 72, size_of(comm)
    owners = {
        "blocks": np.arange(count) * size // count,
        "one rank": np.full(count, size - 1),
        "scattered": np.random.default_rng(0).integers(size, size=count),
    }[start]
    case = grid(72, 72)
    g = case.build(comm, owners)
    result = em.partition(g, 9)
    parts = case.check(comm, g, result)
    rows, columns = np.divmod(np.arange(count), 72)
    assert result.met
    assert result.moved is None
    assert case.volume(parts) <= 1.3 * case.volume(rows // 24 * 3 + columns // 24)
    assert case.pieces(parts, 9).tolist() == [1] * 9


def test_the_starts_see_only_a_coarse_graph(comm, monkeypatch):
    sizes, bisect = [], pool.bisect
    monkeypatch.setattr(
        pool, "bisect", lambda *given: sizes.append(len(given[1])) or bisect(*given)
    )
    assert em.partition(grid_graph(comm, 120, 120), 6).met
    assert 0 < max(sizes) < 100 * 100 / 2


def test_cells_and_points_of_a_mixed_mesh_are_both_balanced(comm):
    g = em.from_mesh(MESHES / "cylinder.vtu", comm=comm, cell_weights={"quad": 2.5})
    assert em.partition(g, 12, priorities=VERTICES_ONLY).report.imbalance["cells"] > 1.1
    result = em.partition(g, 12, priorities={"vertices": 1.05, "cells": 1.15})
    assert result.met
    assert result.report.imbalance["cells"] <= 1.15


def test_ghosts_can_count_in_the_load(comm):
    case = grid(40, 40)
    g = case.build(comm)
    result = em.partition(g, 12, priorities={"vertices+ghosts": 1.02})
    assert case.imbalance(case.check(comm, g, result), 12)["vertices+ghosts"] <= 1.02


def test_a_plain_graph_with_uneven_targets_and_fixed_vertices(comm):
    case, targets = plain_grid(40, 30), [1, 2, 3, 0.5]
    fixed = np.full(1200, -1)
    fixed[[0, 1, 39, 1160, 1199]] = [3, 3, 2, 1, 0]
    g = case.build(comm)
    result = em.partition(g, 4, targets=targets, fixed=fixed[g.owned_ids])
    parts = case.check(comm, g, result, targets)
    assert result.met
    assert (parts[fixed >= 0] == fixed[fixed >= 0]).all()
    assert case.volume(parts) < 120


def test_the_seed_alone_decides_the_result(comm):
    g = em.from_mesh(MESHES / "cylinder.vtu", comm=comm)
    first, again, other = (whole(comm, g, em.partition(g, 7, seed=s).parts) for s in (5, 5, 6))
    assert (first == again).all()
    assert (first != other).any()


def test_nparts_defaults_to_the_ranks(comm):
    result = em.partition(grid_graph(comm, 20, 20))
    assert np.count_nonzero(result.report.loads["vertices"]) == result.nparts == size_of(comm)


def test_rcb_cuts_boxes(comm):
    g = grid_graph(comm, 48, 20, np.arange(960) % size_of(comm))
    parts = whole(comm, g, em.partition(g, 4, method="rcb", priorities=VERTICES_ONLY).parts)
    assert (parts == np.arange(960) % 48 // 12).all()


def test_rcb_follows_weights_and_targets(comm):
    weights = np.random.default_rng(1).integers(3, size=900)
    g = grid_graph(comm, 30, 30, point_weights=weights)
    result = em.partition(g, 5, method="rcb", targets=[1, 2, 1, 3, 1], priorities=VERTICES_ONLY)
    loads = np.bincount(whole(comm, g, result.parts), weights)
    assert np.abs(loads - weights.sum() * np.array([1, 2, 1, 3, 1]) / 8).max() <= 3


def test_a_callable_gives_the_parts_and_is_balanced_only_if_it_must_be(comm):
    g = grid_graph(comm, 30, 30)
    even = em.partition(g, 2, method=lambda graph, nparts: graph.owned_ids // (900 // nparts))
    assert (even.parts == g.owned_ids // 450).all()
    assert em.partition(g, 2, method=lambda graph, _: graph.owned_ids // 800).met


@pytest.mark.parametrize("method", ["multilevel", "rcb"])
def test_groups_stay_whole_across_ranks(comm, method):
    columns = np.arange(1600) % 40
    groups = np.where((columns == 0) | (columns == 39), np.arange(1600) // 40 * 10**12, -1)
    g = grid_graph(comm, 40, 40, columns * size_of(comm) // 40, groups=groups)
    fixed = np.where(g.owned_ids == 39, 2, -1)
    result = em.partition(g, 5, fixed=fixed, method=method)
    parts = whole(comm, g, result.parts).reshape(40, 40)
    assert result.met
    assert (parts[:, 0] == parts[:, 39]).all()
    assert parts[0, 0] == 2


@pytest.mark.long_on_ranks
def test_an_earlier_criterion_holds_when_a_later_one_cannot(comm):
    case = grid(30, 30)
    case.edge_types.append([([0, 1], 1.0)])
    g = case.build(comm)
    result = em.partition(g, 6, priorities={"vertices": 1.02, 1: 1.02, 0: 1.05})
    imbalance = case.imbalance(case.check(comm, g, result), 6)
    assert not result.met
    assert imbalance["vertices"] <= 1.02
    assert "imbalance of 1 " in result.reason


def test_progress_rises_to_the_end(comm):
    calls = []
    em.partition(grid_graph(comm, 100, 100), 4, progress=lambda *call: calls.append(call))
    stages, fractions = zip(*calls, strict=True)
    assert list(fractions) == sorted(fractions)
    assert {"coarsening", "refining"} < set(stages)
    assert calls[-1] == ("done", 1.0)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long_on_ranks
def test_random_problems_get_honest_results(comm, seed):
    rng = np.random.default_rng(seed)
    count, nparts = int(rng.choice([12, 150, 900])), int(rng.integers(2, 7))
    case = random_case(rng, count)
    g = case.build(comm, random_owners(rng, count, size_of(comm)))
    g = g.with_overlap(2) if seed % 3 == 0 else g
    criteria = [
        ["vertices", 0, 1, "vertices+ghosts"][i] for i in rng.permutation(4)[: 1 + seed % 3]
    ]
    fixed = np.where(rng.random(count) < 0.05, rng.integers(nparts, size=count), -1)
    targets = rng.random(nparts) + 0.5 if seed % 2 else None
    options = {"priorities": dict.fromkeys(criteria, 1.1), "targets": targets}
    result = em.partition(g, nparts, fixed=fixed[g.owned_ids], **options)
    parts = case.check(comm, g, result, targets)
    assert (parts[fixed >= 0] == fixed[fixed >= 0]).all()
    assert len(set(parts)) == nparts
    assert result.report.imbalance[criteria[0]] <= 1.1 or count < 100
    assert allgather(comm, result.reason) == [result.reason] * size_of(comm)


def test_a_graph_with_no_vertices(comm):
    result = em.partition(Case(np.ones(0), [[]]).build(comm), 3)
    assert (len(result.parts), result.met, result.report.empty_parts) == (0, True, 3)
