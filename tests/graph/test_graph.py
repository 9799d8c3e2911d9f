import gc
import tracemalloc

import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from support import naive
from support.meshes import random_graph
from support.mpi import allgather, rank_of, size_of


@pytest.mark.parametrize("seed", range(12))
def test_construction_matches_the_naive_builder(comm, seed):
    owners, edge_types = random_graph(seed, size_of(comm))
    g = naive.construct(comm, owners, edge_types)
    naive.assert_graph(g, comm, owners, edge_types)
    ids = g.vertex_ids.tolist()
    assert g.local_index([*ids, 12345]).tolist() == [*range(len(ids)), -1]
    for number, edges in g.edges.items():
        held = naive.edge_lists(edges)
        expected = [[vertex in pins for vertex in ids] for pins, _ in held.values()]
        assert g.incidence(number).toarray().tolist() == expected
        rows, columns = g.adjacency(number).nonzero()
        pairs = {(ids[row], ids[column]) for row, column in zip(rows, columns, strict=True)}
        assert pairs == {way for a, b in naive.adjacent_pairs(held) for way in ((a, b), (b, a))}


def test_everything_on_one_rank(comm):
    owners, edge_types = random_graph(0, 1)
    owners = dict.fromkeys(owners, size_of(comm) - 1)
    naive.assert_graph(naive.construct(comm, owners, edge_types), comm, owners, edge_types)


def test_more_ranks_than_vertices(comm):
    g = em.from_mesh((np.zeros((2, 1)), {"line": [[0, 1]]}), comm=comm)
    naive.assert_graph(g, comm, {0: 0, 1: size_of(comm) // 2}, [{0: ([0, 1], 1)}])


@pytest.mark.ranks(3, 4)
def test_a_rank_with_no_ghosts_and_no_edge_of_one_type(comm):
    owners = {1: 0, 2: 1, 3: 2, 4: 2}
    edge_types = [{7: ([1, 2], 1), 8: ([3, 4], 2)}, {7: ([2, 1], 3), 9: ([1, 2], 3)}]
    g = naive.construct(comm, owners, edge_types, is_hypergraph=False)
    naive.assert_graph(g, comm, owners, edge_types)
    assert g.n_ghosts == (comm.rank < 2)
    assert not g.is_hypergraph


@pytest.mark.ranks(2)
def test_ranks_may_order_a_cut_edges_pins_differently(comm):
    g = em.create_empty_graph(comm)
    g.construct_verts(True, [[2, 1], [3]][comm.rank])
    g.construct_edges([4], [3], [[1, 2, 3], [3, 1, 2]][comm.rank])
    g.construct_ghosts(*[([3, 3], [1, 1]), ([2, 1], [0, 0])][comm.rank])
    assert em.check_validity(g)
    assert g.vertex_ids.tolist() == [[2, 1, 3], [3, 1, 2]][comm.rank]


@pytest.mark.ranks(3, 4)
def test_sub_communicator(comm):
    half = comm.Split(comm.rank % 2)
    owners, edge_types = random_graph(comm.rank % 2, half.size)
    g = naive.construct(half, owners, edge_types)
    naive.assert_graph(g, half, owners, edge_types)
    size = half.size
    half.Free()
    if size > 1:
        with pytest.raises(em.InputError, match="has been freed"):
            em.check_validity(g)


@pytest.mark.ranks(2, 3, 4)
def test_our_messages_miss_the_callers(comm):
    waiting = comm.irecv()
    g = em.from_mesh(make_meshes.square(4), comm=comm)
    g.update_ghosts(np.zeros(len(g.vertex_ids)))
    assert not waiting.test()[0]
    comm.Barrier()
    comm.send("mine", (comm.rank + 1) % comm.size)
    assert waiting.wait() == "mine"


@pytest.mark.ranks(2, 3, 4)
def test_cut_edges_are_spread_evenly(comm):
    g = em.create_empty_graph(comm)
    g.construct_verts(True, [comm.rank])
    g.construct_edges(np.arange(2000) * 12, [comm.size] * 2000, [*range(comm.size)] * 2000)
    g.construct_ghosts()
    assert np.bincount(g.edges[0].owners).max() < 1.15 * 2000 / comm.size


def test_a_graph_is_immutable():
    given = [np.array([5, 6]), np.ones((2, 3)), np.array([9]), np.array([2]), np.array([6, 5])]
    g = em.create_empty_graph()
    g.construct_verts(True, *given[:2])
    g.construct_edges(*given[2:], name="links")
    g.construct_ghosts({})
    for array in given:
        array[...] = 0
    e = g.edges["links"]
    arrays = [g.vertex_ids, g.vertex_weights, e.ids, e.degrees, e.pin_ids, e.pins, e.weights]
    assert [a.tolist() for a in arrays] == [[5, 6], [[1] * 3] * 2, [9], [2], [6, 5], [1, 0], [1]]
    assert not any(a.flags.writeable for a in [*arrays, e.offsets, e.owners, e.is_cut])
    assert (g.edges[0], g.coords, e.cell_types) == (e, None, None)
    assert "faces" not in g.edges
    with pytest.raises(em.InputError, match=r"no edge type 'faces', only \['links'\]"):
        g.incidence("faces")


def test_with_weights(comm):
    g = em.from_mesh(make_meshes.square(3), comm=comm)
    cells, columns = g.edges["cells"], np.c_[g.owned_ids, g.owned_ids]
    heavy = g.with_weights({"vertices": columns, "cells": cells.ids * 2})
    assert heavy.vertex_weights.tolist() == columns.tolist()
    assert heavy.edges["cells"].weights.tolist() == (cells.ids * 2).tolist()
    assert np.shares_memory(heavy.edges["cells"].pins, cells.pins)
    assert set(cells.weights) == set(g.vertex_weights) == {1}
    assert em.check_validity(heavy)
    with pytest.raises(em.InputError, match="one entry per edge"):
        g.with_weights({"cells": cells.weights[rank_of(comm) == 0 :]})


@pytest.mark.ranks(2)
@pytest.mark.long
def test_dropped_graphs_leak_nothing(comm):
    """MPICH runs out of communicators after about 2,000."""

    def build_and_drop(count):
        for turn in range(count):
            its_own = comm.Dup() if turn % 2 else None
            g = em.create_empty_graph(its_own or comm)
            g.construct_verts(True, [comm.rank])
            g.construct_edges([0], [2], [0, 1])
            g.construct_ghosts()
            g.update_ghosts(np.zeros(2))
            if its_own:
                its_own.Free()
        gc.collect()
        return len(gc.get_objects()), tracemalloc.get_traced_memory()[0]

    objects, _ = build_and_drop(10)
    assert build_and_drop(4500)[0] - objects < 100
    tracemalloc.start()
    growth = -build_and_drop(100)[1] + build_and_drop(400)[1]
    tracemalloc.stop()
    assert max(allgather(comm, growth)) < 40_000
