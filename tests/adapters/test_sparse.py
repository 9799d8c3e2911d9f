import numpy as np
import pytest
from scipy import sparse

import engpar_mesh as em
from support import naive
from support.mpi import allgather, rank_of, size_of

WAYS = ["one rank", "every rank", "row blocks"]


def random_matrix(rows, columns):
    rng = np.random.default_rng(rows)
    return rng.integers(-9, 9, (rows, columns)) * (rng.random((rows, columns)) < 0.15)


def build(comm, dense, way, **options):
    rank, size = rank_of(comm), size_of(comm)
    starts = [0, *range(0, 3 * size - 3, 3), len(dense)]
    held = {
        "one rank": sparse.coo_matrix(dense) if rank == size - 1 else None,
        "every rank": sparse.csc_array(dense),
        "row blocks": sparse.csr_array(dense[starts[rank] : starts[rank + 1]]),
    }
    g = em.from_scipy(held[way], comm=comm, **options)
    shares = allgather(comm, g.owned_ids.tolist())
    if way == "row blocks" and len(dense) == dense.shape[1]:
        assert list(map(len, shares)) == np.diff(starts).tolist()
    else:
        assert np.ptp(list(map(len, shares))) <= 1
    assert g.n_global == dense.shape[1]
    return g, {vertex: owner for owner, share in enumerate(shares) for vertex in share}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_square_matrix_is_a_graph(comm, way, weighted):
    dense = random_matrix(14, 14)
    g, owners = build(comm, dense, way, weighted=weighted)
    sizes = np.triu(np.maximum(abs(dense), abs(dense.T)), 1)
    edges = [([i, j], sizes[i, j] if weighted else 1) for i, j in np.argwhere(sizes).tolist()]
    naive.assert_graph(g, comm, owners, [dict(enumerate(edges))])
    assert not g.is_hypergraph


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("rows", "hypergraph"), [(11, None), (14, True)])
def test_rows_are_hyperedges(comm, way, rows, hypergraph):
    dense = random_matrix(rows, 14)
    g, owners = build(comm, dense, way, hypergraph=hypergraph)
    edges = {i: (np.flatnonzero(row).tolist(), 1) for i, row in enumerate(dense) if row.any()}
    naive.assert_graph(g, comm, owners, [edges])
    assert list(g.edges) == ["rows"]


def test_bad_matrices(comm):
    with pytest.raises(em.InputError, match=r"2-D scipy\.sparse array, not a ndarray"):
        em.from_scipy(np.eye(3), comm=comm)
    with pytest.raises(em.InputError, match="None on every rank"):
        em.from_scipy(None, comm=comm)
    with pytest.raises(em.InputError, match="needs a square matrix, not 2 by 9"):
        em.from_scipy(sparse.eye_array(2, 9), comm=comm, hypergraph=False)
