import json
from itertools import pairwise

import numpy as np
import pytest

import engpar_mesh as em
from partitioning.cases import Case, grid, random_case
from support.meshes import random_owners
from support.mpi import size_of
from support.paths import MESHES


@pytest.mark.parametrize("seed", range(25))
def test_every_measure_matches_a_naive_count(comm, seed):
    rng = np.random.default_rng(seed)
    count, nparts = int(rng.integers(2, 90)), int(rng.integers(1, 9))
    case = random_case(rng, count)
    g = case.build(comm, random_owners(rng, count, size_of(comm)))
    g = g.with_overlap(2) if seed % 4 == 0 else g
    parts = rng.integers(nparts, size=count)
    parts = np.sort(parts) if seed % 2 else parts
    targets = rng.random(nparts) + 0.1 if seed % 3 == 0 else None

    report = em.evaluate(g, parts[g.owned_ids], nparts, targets=targets)

    loads = case.loads(parts, nparts)
    assert list(report.loads) == list(loads)
    for key, expected in loads.items():
        assert report.loads[key].shape == expected.shape
        np.testing.assert_allclose(report.loads[key], expected, atol=1e-12)
    assert report.imbalance == pytest.approx(case.imbalance(parts, nparts, targets))
    beside = [set() for _ in range(nparts)]
    for kind, edges in enumerate(case.edge_types):
        touched = [(set(parts[pins]), weight) for pins, weight in edges]
        assert report.cut[kind] == pytest.approx(sum(w for some, w in touched if len(some) > 1))
        assert report.volume[kind] == pytest.approx(sum(w * (len(s) - 1) for s, w in touched))
        for some, _ in touched:
            for part in some:
                beside[part] |= some - {part}
    assert report.neighbours.tolist() == list(map(len, beside))
    pieces = case.pieces(parts, nparts)
    assert report.pieces.tolist() == pieces.tolist()
    assert report.extra_pieces == pieces.sum() - len(set(parts))
    assert report.empty_parts == nparts - len(set(parts))


def test_a_path_that_changes_rank_at_every_step_is_one_piece(comm):
    order = np.random.default_rng(0).permutation(2000)
    case = Case(np.ones(2000), [[([a, b], 1.0) for a, b in pairwise(order.tolist())]])
    g = case.build(comm, np.arange(2000) % size_of(comm))
    assert em.evaluate(g, np.zeros(g.n_owned, int)).pieces.tolist() == [1]


def test_parts_default_to_the_owners(comm):
    owners = np.arange(30) % size_of(comm)
    report = em.evaluate(grid(5, 6).build(comm, owners))
    assert report.loads["vertices"].tolist() == np.bincount(owners).tolist()


def test_the_two_part_example_as_a_table_and_as_json(comm):
    g = em.from_mesh(MESHES / "two_part.vtu", comm=comm, cell_weights={"triangle": 1, "quad": 2})
    report = em.evaluate(g, (g.owned_ids > 2).astype(int))
    data = json.loads(json.dumps(report.to_dict()))
    assert data["loads"] == {"vertices": [3, 5], "cells": [5, 6], "vertices+ghosts": [7, 7]}
    assert (data["cut"], data["volume"]) == ({"cells": 4}, {"cells": 4})
    assert (data["neighbours"], data["extra_pieces"]) == ([1, 1], 0)
    assert str(report).splitlines()[2].split() == ["cells", "5", "5.5", "6", "1.091", "4", "4"]
