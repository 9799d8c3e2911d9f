"""Goals that are easy to meet, on inputs that hinder a search; and scale, which must not matter."""

import numpy as np
import pytest

import engpar_mesh as em
from partitioning.cases import grid, grid_graph, random_case, whole

VERTICES_ONLY = {"vertices": 1.05}


@pytest.mark.parametrize(
    "first",
    [0, pytest.param(38, marks=pytest.mark.long), pytest.param(820, marks=pytest.mark.long)],
)
@pytest.mark.long_on_ranks
def test_four_heavy_points_of_one_cell_get_a_part_each(comm, first):
    weights, heavy = np.ones(1600), first + np.array([0, 1, 40, 41])
    weights[heavy] = 1000
    case = grid(40, 40, weights)
    g = case.build(comm)
    result = em.partition(g, 4, priorities=VERTICES_ONLY)
    assert sorted(case.check(comm, g, result)[heavy]) == [0, 1, 2, 3]
    assert result.met


@pytest.mark.long_on_ranks
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.long] * (seed > 2)) for seed in range(6)]
)
def test_what_a_greedy_packing_meets_is_met(comm, seed):
    rng = np.random.default_rng(seed)
    side, nparts = rng.integers(8, 30), int(rng.integers(2, 12))
    weights = np.ceil(rng.pareto(0.9, side**2) + 0.1)
    first = rng.integers(side**2 - 2 * nparts)
    weights[first : first + nparts + seed] = rng.integers(200, 2000, nparts + seed)
    loads = np.zeros(nparts)
    for weight in sorted(weights, reverse=True):
        loads[loads.argmin()] += weight
    case, goal = grid(side, side, weights), {"vertices": loads.max() / loads.mean() + 1e-9}
    g = case.build(comm)
    stripes = g.owned_ids * nparts // side**2
    for result in em.partition(g, nparts, priorities=goal), em.balance(g, stripes, priorities=goal):
        case.check(comm, g, result)
        assert result.met, result.reason


@pytest.mark.long_on_ranks
def test_parts_of_two_points_are_no_worse_than_blocks_of_ids(comm):
    case = grid(40, 40)
    g = case.build(comm)
    parts = case.check(comm, g, em.partition(g, 800, priorities=VERTICES_ONLY))
    assert np.bincount(parts).tolist() == [2] * 800
    assert case.volume(parts) <= case.volume(np.arange(1600) // 2)


def test_a_column_of_zeros_with_ghosts(comm):
    case = grid(30, 30, np.ones((900, 1)) * [1, 0])
    g = case.build(comm)
    result = em.partition(g, 4, priorities={"vertices+ghosts": 1.05})
    case.check(comm, g, result)
    assert result.met


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**70])
def test_a_power_of_two_changes_no_label(comm, scale):
    rng = np.random.default_rng(0)
    g, start = grid_graph(comm, 30, 30), rng.integers(4, size=900)
    weights, cells = rng.integers(1, 4, (900, 2))[g.owned_ids] * 1.0, 1.0 + g.edges[0].ids % 3

    def labels(columns, edges):
        scaled = g.with_weights({"vertices": weights * columns, "cells": cells * edges})
        results = em.partition(scaled, 4), em.balance(scaled, start[g.owned_ids])
        return [whole(comm, g, result.parts).tolist() for result in results]

    assert labels([1, 1], 1) == labels([1, 1], scale) == labels([1, scale], 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long_on_ranks
def test_a_tiny_graph_gets_the_least_miss(comm, seed):
    case = random_case(np.random.default_rng(seed), 7)
    g = case.build(comm)
    parts = case.check(comm, g, em.partition(g, 3, priorities={"vertices": 1.0}))
    every = np.indices([3] * 7).reshape(7, -1).T
    columns = case.weights.reshape(7, -1)
    loads = np.einsum("lvp,vc->lpc", every[..., None] == np.arange(3), columns)
    overloads = (3 * loads.max(axis=1) / columns.sum(axis=0)).max(axis=1)
    assert case.imbalance(parts, 3)["vertices"] == pytest.approx(overloads.min())
