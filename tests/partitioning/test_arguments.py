import numpy as np
import pytest

import engpar_mesh as em
from partitioning.cases import grid, grid_graph
from support.mpi import rank_of, size_of


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nparts": 0}, "nparts must be from 1"),
        ({"nparts": 2.5}, "nparts must be an integer"),
        ({"priorities": {}}, "at least one criterion"),
        ({"priorities": ["vertices"]}, "must map"),
        ({"priorities": {"faces": 1.1}}, "names 'faces', but the criteria are"),
        ({"priorities": {"vertices": 0.05}}, "at least 1"),
        ({"priorities": {"vertices": float("nan")}}, "at least 1"),
        ({"priorities": {"cells": 1.1, 0: 1.2}}, "twice"),
        ({"targets": [1, 2, 3]}, "one number per part"),
        ({"targets": [1, 0, 1, 1]}, "positive and finite"),
        ({"fixed": [0]}, "one entry per owned vertex"),
        ({"seed": -1}, "seed must be from 0"),
        ({"progress": "yes"}, "progress must be a function"),
    ],
)
@pytest.mark.parametrize("call", [em.partition, em.balance])
def test_bad_options(comm, call, options, message):
    with pytest.raises(em.InputError, match=message):
        call(grid_graph(comm, 4, 4), **{"nparts": 4} | options)


def test_bad_methods_and_costs(comm):
    g = grid(4, 4).build(comm)
    with pytest.raises(em.InputError, match="method must be"):
        em.partition(g, 2, method="metis")
    with pytest.raises(em.InputError, match="needs coordinates"):
        em.partition(g, 2, method="rcb")
    with pytest.raises(em.InputError, match=r"the method's result gives vertex .* label 2"):
        em.partition(g, 2, method=lambda graph, nparts: np.full(graph.n_owned, nparts))
    with pytest.raises(em.InputError, match="migration_cost must be"):
        em.balance(g, migration_cost=-1)


@pytest.mark.parametrize("call", [em.evaluate, em.balance])
@pytest.mark.parametrize("label", [-1, 3])
def test_one_bad_label_raises_on_every_rank(comm, call, label):
    g = grid_graph(comm, 4, 4)
    with pytest.raises(em.InputError, match=f"parts gives vertex 15 the label {label}"):
        call(g, np.where(g.owned_ids == 15, label, 0), 3)


@pytest.mark.parametrize("call", [em.evaluate, em.partition, em.balance])
def test_an_unfinished_graph(comm, call):
    with pytest.raises(em.InputError, match="out of order"):
        call(em.create_empty_graph(comm))


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("option", ["nparts", "seed"])
def test_ranks_that_disagree(comm, option):
    with pytest.raises(em.InputError, match=f"disagree on {option}"):
        em.partition(grid_graph(comm, 4, 4), **{option: 2 + comm.rank})


def test_a_group_fixed_to_two_parts(comm):
    g = grid_graph(comm, 4, 4, groups=[7] + [-1] * 14 + [7])
    fixed = np.select([g.owned_ids == 0, g.owned_ids == 15], [0, 1], -1)
    with pytest.raises(em.InputError, match="vertex 15 in part 1 and another member of its group"):
        em.partition(g, 2, fixed=fixed)


@pytest.mark.parametrize("role", ["progress", "method"])
def test_a_callback_that_fails_on_one_rank_raises_on_all(comm, role):
    g = grid_graph(comm, 8, 8)

    def callback(*_):
        if rank_of(comm) == size_of(comm) - 1:
            raise ZeroDivisionError("from the callback")
        return np.zeros(g.n_owned, int)

    with pytest.raises(ZeroDivisionError, match="from the callback"):
        em.partition(g, 2, **{role: callback})


@pytest.mark.parametrize(
    ("options", "fixed", "reason"),
    [
        ({"groups": [0] * 10 + [-1] * 6}, -1, "one group is heavier"),
        ({}, 1, "fixed to part 1 overload it"),
        ({}, -1, "too small for whole weights"),
    ],
)
@pytest.mark.long_on_ranks
def test_a_miss_names_its_obstacle(comm, options, fixed, reason):
    g = grid_graph(comm, 4, 4, **options)
    result = em.partition(g, 3, fixed=np.full(g.n_owned, fixed))
    assert not result.met
    assert reason in result.reason
