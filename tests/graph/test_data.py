"""Ghost exchange, gather, scatter, look-up, numberings and colourings."""

import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from support import naive
from support.meshes import random_graph
from support.mpi import allgather, rank_of, size_of


def field(ids, dtype=float, shape=()):
    """A row for each id, with no two entries alike as far as the dtype allows."""
    values = np.add.outer(np.asarray(ids) % 1009, np.arange(np.prod(shape, dtype=int)))
    values = values * (1 + 2j) if np.dtype(dtype).kind == "c" else values
    return values.astype(dtype).reshape(len(ids), *shape)


def graph(comm, seed, layers=1):
    return naive.construct(comm, *random_graph(seed, size_of(comm))).with_overlap(layers)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ">f4", complex])
@pytest.mark.parametrize("shape", [(), (3,), (5, 8), (0,)])
def test_update_ghosts(comm, dtype, shape):
    g = graph(comm, len(shape), layers=1 + len(shape))
    expected = field(g.vertex_ids, dtype, shape)
    for order in "CFC":
        values = expected.copy(order)
        values[g.n_owned :] = 0
        g.update_ghosts(values)
        np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(("op", "combine"), [("sum", np.sum), ("min", np.min), ("max", np.max)])
@pytest.mark.parametrize("seed", range(3))
def test_accumulate(comm, op, combine, seed):
    g = graph(comm, seed, layers=1 + seed)
    before = np.random.default_rng(rank_of(comm)).integers(-99, 99, (len(g.vertex_ids), 2))
    held = allgather(comm, dict(zip(g.vertex_ids.tolist(), before, strict=True)))
    values = before.copy()
    g.accumulate(values, op)
    expected = [combine([rows[v] for rows in held if v in rows], 0).tolist() for v in g.owned_ids]
    assert values.tolist() == expected + before[g.n_owned :].tolist()


@pytest.mark.parametrize(("op", "combine"), [("sum", np.sum), ("min", np.min), ("max", np.max)])
@pytest.mark.parametrize("seed", range(3))
def test_data_on_edges(comm, op, combine, seed):
    g = graph(comm, seed, layers=1 + seed)
    edges, ids = g.edges[1], g.edges[1].ids.tolist()
    before = np.random.default_rng(rank_of(comm)).integers(-99, 99, (len(edges), 2))
    held = allgather(comm, dict(zip(ids, before, strict=True)))
    expected = [combine([rows[e] for rows in held if e in rows], 0).tolist() for e in ids]
    values, is_ghost = before.copy(), edges.owners != rank_of(comm)
    g.accumulate(values, op, edge_type=1)
    assert values[is_ghost].tolist() == before[is_ghost].tolist()
    g.update_ghosts(values, edge_type=1)
    assert values.tolist() == expected
    with g.begin_accumulate(before, op, edge_type=1), g.begin_update_ghosts(values, edge_type=1):
        pass
    assert before[~is_ghost].tolist() == values[~is_ghost].tolist()
    assert edges.local_index([*ids[::-1], 12345]).tolist() == [*range(len(ids))[::-1], -1]


def test_edge_data_of_the_wrong_length_or_type(comm):
    g = graph(comm, 0)
    with pytest.raises(em.InputError, match="a row for each edge held"):
        g.update_ghosts(np.zeros(99), edge_type=0)
    with pytest.raises(em.InputError, match="no edge type 'faces'"):
        g.accumulate(np.zeros(99), edge_type="faces")


def test_a_graph_knows_its_communicator(comm):
    g = graph(comm, 0)
    assert g.comm == comm
    assert em.migrate(g, np.zeros(g.n_owned, int)).graph.comm == comm


def test_exchanges_overlap_each_other_and_other_calls(comm):
    g = graph(comm, 1)
    expected = field(g.vertex_ids)
    first, second, counts = expected.copy(), -expected, np.ones(len(expected))
    first[g.n_owned :] = second[g.n_owned :] = 0
    pending = g.begin_update_ghosts(first)
    first[: g.n_owned] = 7
    with g.begin_update_ghosts(second), g.begin_accumulate(counts):
        assert em.check_validity(g)
    pending.finish()
    pending.finish()
    assert first[g.n_owned :].tolist() == expected[g.n_owned :].tolist()
    assert second.tolist() == (-expected).tolist()
    assert sum(allgather(comm, counts[: g.n_owned].sum() - len(counts))) == 0


def read_only(count):
    return np.broadcast_to(0.0, count)


@pytest.mark.parametrize("call", ["update_ghosts", "accumulate"])
@pytest.mark.parametrize(("size", "width"), [(4, 1), (150, 9), (40, 30)])
@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda count: np.zeros((count + 1, 9)), "needs a row for each"),
        (lambda count: [0.0] * count, "writeable numpy array"),
        (read_only, "writeable numpy array"),
        (lambda count: np.full(count, "a"), "must hold numbers"),
    ],
)
def test_a_bad_array_raises_there_and_on_the_neighbours(comm, call, size, width, make, pattern):
    g = em.from_mesh(make_meshes.square(size), comm=comm)
    values = np.full((len(g.vertex_ids), width), float(rank_of(comm)))
    if rank_of(comm) == 0:
        with pytest.raises(em.InputError, match=pattern):
            getattr(g, call)(make(len(values)))
    elif 0 in g.ghost_owners:
        with pytest.raises(em.InputError, match="failed on rank 0"):
            getattr(g, call)(values)
        assert (values == rank_of(comm)).all()
    else:
        getattr(g, call)(values)
    values[:] = rank_of(comm)
    g.update_ghosts(values)
    assert values[g.n_owned :, 0].tolist() == g.ghost_owners.tolist()


@pytest.mark.ranks(2)
@pytest.mark.parametrize("size", [4, 300])
@pytest.mark.parametrize("usual", [16, 30])
@pytest.mark.parametrize(("dtype", "extra"), [(np.int64, 0), (np.float32, 0), (float, 24)])
def test_ranks_with_different_formats_both_raise(comm, size, usual, dtype, extra):
    g = em.from_mesh(make_meshes.square(size), comm=comm)
    count = len(g.vertex_ids)
    with pytest.raises(em.InputError, match="another dtype, row shape or op"):
        g.update_ghosts(np.zeros((count, usual + extra * comm.rank), dtype if comm.rank else float))
    assert g.with_ghosts(g.owned_ids).tolist() == g.vertex_ids.tolist()


def test_bad_ops(comm):
    g = graph(comm, 0)
    with pytest.raises(em.InputError, match="op must be"):
        g.accumulate(field(g.vertex_ids), "mean")
    with pytest.raises(em.InputError, match="complex values have no min"):
        g.accumulate(field(g.vertex_ids, complex), "min")


@pytest.mark.parametrize("edge_type", [None, 1])
@pytest.mark.parametrize("seed", range(4))
def test_gather_scatter_and_lookup(comm, edge_type, seed):
    owners, edge_types = random_graph(seed, size_of(comm))
    g, root = graph(comm, seed, layers=1 + seed % 2), seed % size_of(comm)
    everything = sorted(owners if edge_type is None else edge_types[edge_type])
    ours = field(g.owned_ids if edge_type is None else g.edges[edge_type].ids, complex, (2,))
    whole = field(everything, complex, (2,)) if rank_of(comm) == root else None
    given = ours if len(ours) else []
    np.testing.assert_array_equal(g.gather(given, root, edge_type=edge_type), whole)
    np.testing.assert_array_equal(g.scatter(whole, root, edge_type=edge_type), ours)
    wanted = np.random.default_rng(rank_of(comm)).choice(everything, 5 * rank_of(comm) + 1)
    found = g.lookup(wanted, given, edge_type=edge_type)
    np.testing.assert_array_equal(found, field(wanted, complex, (2,)))


def test_bad_transfers_raise_everywhere(comm):
    g, is_first = graph(comm, 0), rank_of(comm) == 0
    values, too_long = np.zeros(g.n_owned), np.zeros(99 if is_first else g.n_owned)
    for call, pattern in [
        (lambda: g.gather(too_long), "has length 99"),
        (lambda: g.gather(values, root=9), "root must be from 0"),
        (lambda: g.scatter(too_long), "per vertex of the whole graph"),
        (lambda: g.lookup([12345] if is_first else [], values), "no vertex with id 12345"),
        (lambda: g.with_ghosts(too_long), "has length 99"),
        (lambda: g.with_overlap(0), "layers must be from 1"),
    ]:
        with pytest.raises(em.InputError, match=pattern):
            call()


@pytest.mark.parametrize("seed", range(4))
def test_contiguous_ids(comm, seed):
    g = graph(comm, seed, layers=1 + seed % 2)
    e = g.edges[0]
    for edge_type, held, owned in [
        (None, g.vertex_ids, g.owned_ids),
        (0, e.ids, e.ids[e.owners == rank_of(comm)]),
    ]:
        by_rank = np.concatenate(allgather(comm, owned))
        assert by_rank[g.contiguous_ids(edge_type)].tolist() == held.tolist()
    assert g.contiguous_ids()[: g.n_owned].tolist() == list(g.owned_range)


def one_color_each(comm, ids, colors):
    pairs = {pair for held in allgather(comm, np.c_[ids, colors]) for pair in map(tuple, held)}
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


@pytest.mark.parametrize("seed", range(6))
def test_colorings(comm, seed):
    _, edge_types = random_graph(seed, size_of(comm))
    g = graph(comm, seed, layers=1 + seed % 2)
    color = one_color_each(comm, g.vertex_ids, em.color_vertices(g))
    pairs = naive.adjacent_pairs(edge_types[0]) | naive.adjacent_pairs(edge_types[1])
    assert all(color[a] != color[b] for a, b in pairs)
    assert all(0 <= color[v] <= sum(v in pair for pair in pairs) for v in color)

    color = one_color_each(comm, g.edges[1].ids, em.color_edges(g, 1))
    for edge, (pins, _) in edge_types[1].items():
        met = [e for e, (its, _) in edge_types[1].items() if e != edge and set(pins) & set(its)]
        assert color[edge] not in [color[other] for other in met]
        assert 0 <= color[edge] <= len(met)
