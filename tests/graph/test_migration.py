import numpy as np
import pytest

import engpar_mesh as em
from support import naive
from support.meshes import random_graph, random_owners, random_soup
from support.mpi import rank_of, size_of


def ragged(ids):
    """Row i repeats the id (id mod 4) times."""
    return np.repeat(ids, ids % 4).astype(np.float32), np.r_[0, np.cumsum(ids % 4)]


def assert_moves(move_data, old_ids, new_ids):
    for source, target, reverse in [(old_ids, new_ids, False), (new_ids, old_ids, True)]:
        moved = move_data(np.c_[source, -source], reverse=reverse)
        np.testing.assert_array_equal(moved, np.c_[target, -target])
        values, offsets = ragged(source)
        moved = move_data(values, offsets=offsets, reverse=reverse)
        for got, expected in zip(moved, ragged(target), strict=True):
            np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("seed", range(6))
def test_migrations_end_at_the_graph_that_from_mesh_builds(comm, seed):
    rng = np.random.default_rng(seed)
    soup, layers = random_soup(rng), 1 + seed % 3
    primary = ["points", "cells"][seed % 2]
    count = len(soup.cells if primary == "cells" else soup.points)
    options = {
        "comm": comm,
        "primary": primary,
        "edge_types": ["faces", "points" if primary == "cells" else "cells"],
        "cell_weights": rng.random(len(soup.cells)),
        "point_weights": rng.random(len(soup.points)),
        "groups": rng.integers(-1, 3, count),
    }
    g = em.from_mesh(soup.pair, **options).with_overlap(layers)
    for step in range(4):
        owners = random_owners(rng, count, 1 if step == 1 else size_of(comm))
        move = em.migrate(g, owners[g.owned_ids])
        new, fresh = move.graph, em.from_mesh(soup.pair, owners, **options).with_overlap(layers)
        assert em.check_validity(new)
        assert em.check_validity(g)
        for name in ("vertex_ids", "ghost_owners", "vertex_weights", "coords", "groups", "layers"):
            np.testing.assert_array_equal(getattr(new, name), getattr(fresh, name))
        assert_moves(move.vertex_data, g.owned_ids, new.owned_ids)
        for key, edges in new.edges.items():
            for name in ("ids", "offsets", "pins", "weights", "cell_types", "corners", "coords"):
                np.testing.assert_array_equal(getattr(edges, name), getattr(fresh.edges[key], name))

            def move_edges(values, key=key, move=move, **how):
                return move.edge_data(key, values, **how)

            assert_moves(move_edges, g.edges[key].ids, edges.ids)
        g = new


@pytest.mark.parametrize("seed", range(8))
def test_overlap_and_migration_match_the_naive_builder(comm, seed):
    owners, edge_types = random_graph(seed, size_of(comm))
    g = base = naive.construct(comm, owners, edge_types)
    for layers in (2, 4, 1, 3):
        g = g.with_overlap(layers)
        naive.assert_graph(g, comm, owners, edge_types, layers)
        assert g.edges[0].ids[: len(base.edges[0])].tolist() == base.edges[0].ids.tolist()
    owners = {vertex: vertex // 5 % size_of(comm) for vertex in owners}
    moved = em.migrate(g, g.owned_ids // 5 % size_of(comm)).graph
    naive.assert_graph(moved, comm, owners, edge_types, 3)


def test_bad_migrations_raise_everywhere(comm):
    g = naive.construct(comm, dict.fromkeys(range(3), 0), [{0: ([0, 1, 2], 1)}])
    with pytest.raises(em.InputError, match="vertex 0, 1, 2 to rank 7, 7, 7"):
        em.migrate(g, [7] * g.n_owned)
    with pytest.raises(em.InputError, match="one entry per vertex"):
        em.migrate(g, [])
    move = em.migrate(g, [size_of(comm) - 1] * g.n_owned)
    with pytest.raises(em.InputError, match="has length 0"):
        move.vertex_data([])
    with pytest.raises(em.InputError, match="one entry per edge held"):
        move.edge_data(0, [])
    with pytest.raises(em.InputError, match="offsets must rise"):
        move.vertex_data([1, 2], offsets=[0] if rank_of(comm) else [0, 2, 1, 2])
