import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.parmetis import graph_of_lists
from support import naive, parmetis
from support.meshes import Soup, random_graph, random_owners
from support.mpi import allgather, rank_of, size_of


def distribution(rng, count, comm):
    sizes = np.bincount(random_owners(rng, count, size_of(comm)), minlength=size_of(comm))
    starts = np.r_[0, np.cumsum(sizes)]
    return starts, slice(*starts[rank_of(comm) :][:2])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("numflag", [0, 1])
@pytest.mark.parametrize("ncon", [1, 2, 3])
def test_round_trip(comm, dtype, numflag, ncon):
    rng = np.random.default_rng(ncon)
    upper = np.triu(rng.integers(1, 9, (17, 17)) * (rng.random((17, 17)) < 0.2), 1)
    matrix, vwgt = upper + upper.T, rng.integers(5, size=(17, ncon))
    vtxdist, ours = distribution(rng, 17, comm)
    rows = matrix[ours]
    given = {
        "vtxdist": vtxdist + numflag,
        "xadj": np.r_[0, np.cumsum(np.count_nonzero(rows, axis=1))] + numflag,
        "adjncy": rows.nonzero()[1] + numflag,
        "vwgt": vwgt[ours].ravel(),
        "adjwgt": rows[rows > 0],
    }
    given = {name: values.astype(dtype) for name, values in given.items()}
    g = em.from_parmetis(**given, numflag=numflag, comm=comm)

    owners = dict(enumerate(np.repeat(range(size_of(comm)), np.diff(vtxdist)).tolist(), numflag))
    links = [((pair + numflag).tolist(), upper[tuple(pair)]) for pair in np.argwhere(upper)]
    naive.assert_graph(g, comm, owners, [dict(enumerate(links, numflag))])
    assert not g.is_hypergraph
    back = em.to_parmetis(g, dtype=dtype, numflag=numflag)
    assert back.ncon == ncon
    for name, values in given.items():
        np.testing.assert_array_equal(getattr(back, name), values, strict=True)


@pytest.mark.parametrize(
    ("change", "pattern"),
    [
        ({"adjncy": [1, 0, 2, 0]}, r"adjncy\[2\] makes 2 a neighbour of vertex 1, but not the rev"),
        ({"adjncy": [1, 0, 1, 1]}, r"adjncy\[2\] .* self-loop"),
        ({"adjncy": [1, 0, 0, 1]}, r"adjncy\[1\] .* more than once"),
        ({"adjncy": [1, 0, 2, 3]}, r"adjncy\[3\] .* ids run from 0 to 2"),
        ({"adjwgt": [1, 1, 5, 4]}, r"adjncy\[3\] .* adjwgt must be symmetric"),
        ({"xadj": [0, 3, 1, 4]}, r"xadj\[2\] is 1, below the 3"),
        ({"xadj": [0, 1, 3]}, "xadj has 3 entries"),
        ({"xadj": [0, 1, 3, 5]}, r"xadj\[3\] is 5, but adjncy has 4"),
        ({"numflag": 1}, r"vtxdist\[0\] is 0, but must equal numflag"),
        ({"vtxdist": [0] * 7}, "vtxdist has shape"),
        ({"vwgt": [1, 2, 3, 4]}, "vwgt has shape"),
    ],
)
def test_bad_arrays(comm, change, pattern):
    given = {"vtxdist": [0] * size_of(comm) + [3], "xadj": [0], "adjncy": []}
    if rank_of(comm) == size_of(comm) - 1:
        given |= {"xadj": [0, 1, 3, 4], "adjncy": [1, 0, 2, 1]} | change
    with pytest.raises(em.InputError, match=pattern):
        em.from_parmetis(**given, comm=comm)


@pytest.mark.ranks(2)
def test_faults_between_ranks(comm):
    with pytest.raises(em.InputError, match="makes 1 a neighbour of vertex 0, but not the reverse"):
        em.from_parmetis([0, 1, 2], [0, 1 - comm.rank], [1][comm.rank :], comm=comm)
    with pytest.raises(em.InputError, match="disagree on vtxdist"):
        em.from_parmetis([0, 1, 2] if comm.rank else [0, 1, 3], [0, 0], [], comm=comm)
    with pytest.raises(em.InputError, match=r"vtxdist\[2\] is 1, below"):
        em.from_parmetis([0, 2, 1], [0, 0], [], comm=comm)


@pytest.mark.parametrize("seed", range(8))
def test_the_drop_ins_take_loops_repeats_and_one_way_arcs_in_any_order(comm, seed):
    rng, base, is_weighted = np.random.default_rng(seed), seed % 2, seed % 4 > 1
    rows = [(rng.integers(12, size=rng.integers(7)) + base).tolist() for _ in range(12)]
    weights = [rng.integers(4, size=len(row)) if is_weighted else [1] * len(row) for row in rows]
    vtxdist, ours = distribution(rng, 12, comm)
    xadj, adjncy = np.cumsum([base, *map(len, rows[ours])]), [t for r in rows[ours] for t in r]
    adjwgt = [weight for row in weights[ours] for weight in row] if is_weighted else None
    g = graph_of_lists(Comm.of(comm), vtxdist + base, xadj, adjncy, None, adjwgt, base)

    halves = {}
    for source, (targets, theirs) in enumerate(zip(rows, weights, strict=True), base):
        for target, weight in zip(targets, theirs, strict=True):
            ends = min(source, target), max(source, target)
            halves[ends] = halves.get(ends, 0) + weight / 2
    links = [([low, high], weight) for (low, high), weight in sorted(halves.items()) if low < high]
    owners = dict(enumerate(np.repeat(range(size_of(comm)), np.diff(vtxdist)).tolist(), base))
    naive.assert_graph(g, comm, owners, [dict(enumerate(links, base))])
    assert em.check_validity(g)


@pytest.mark.parametrize("numflag", [0, 1])
def test_from_parmetis_mesh(comm, numflag):
    soup = Soup.of(make_meshes.box(2))
    elmdist, ours = distribution(np.random.default_rng(numflag), len(soup.cells), comm)
    cells = [np.add(nodes, numflag).tolist() for _, nodes in soup.cells]
    eptr = np.cumsum([numflag, *map(len, cells[ours])])
    eind = [node for nodes in cells[ours] for node in nodes]
    weights = [len(nodes) for nodes in cells[ours]]
    g = em.from_parmetis_mesh(
        elmdist + numflag, eptr, eind, elmwgt=weights, numflag=numflag, comm=comm
    )
    owners = dict(enumerate(np.repeat(range(size_of(comm)), np.diff(elmdist)).tolist(), numflag))
    users = {
        node: ([cell for cell, nodes in enumerate(cells, numflag) if node in nodes], 1)
        for node in range(numflag, len(soup.points) + numflag)
    }
    naive.assert_graph(g, comm, owners, [users])
    assert g.vertex_weights.tolist() == weights


@pytest.mark.parametrize("ncommonnodes", [1, 2, 3, 4, 9])
def test_dual_graph(comm, ncommonnodes):
    numflag, soup = ncommonnodes % 2, Soup.of(make_meshes.box(2))
    cells = [np.add(nodes, numflag).tolist() for _, nodes in soup.cells]
    cells[0] += cells[0][:1]  # a repeated node counts once
    elmdist, ours = distribution(np.random.default_rng(ncommonnodes), len(cells), comm)
    eptr = np.cumsum([numflag, *map(len, cells[ours])])
    eind = [node for nodes in cells[ours] for node in nodes]
    g = em.from_parmetis_mesh(
        elmdist + numflag, eptr, eind, ncommonnodes=ncommonnodes, numflag=numflag, comm=comm
    )
    assert em.check_validity(g)
    assert not g.is_hypergraph
    dual = em.to_parmetis(g)
    for row, cell in enumerate(range(len(cells))[ours]):
        shared = [len(set(cells[cell]) & set(other)) for other in cells]
        expected = [i for i, count in enumerate(shared) if count >= ncommonnodes and i != cell]
        assert dual.adjncy[slice(*dual.xadj[row : row + 2])].tolist() == expected
    with pytest.raises(em.InputError, match="ncommonnodes must be from 1"):
        em.from_parmetis_mesh(elmdist, eptr, eind, ncommonnodes=0, comm=comm)


@pytest.mark.parametrize("seed", range(4))
def test_hyperedges_become_cliques(comm, seed):
    owners, edge_types = random_graph(seed, size_of(comm))
    g = naive.construct(comm, owners, edge_types).with_overlap(1 + seed % 2)
    arrays = em.to_parmetis(g.with_weights({1: 2 * g.edges[1].weights}), 1)
    ids = np.concatenate(allgather(comm, g.owned_ids))
    for row, vertex in enumerate(g.owned_ids.tolist()):
        expected = {}
        for pins, weight in edge_types[1].values():
            for pin in set(pins) - {vertex} if vertex in pins else ():
                expected[pin] = expected.get(pin, 0) + 2 * weight
        span = slice(*arrays.xadj[row : row + 2])
        assert dict(zip(ids[arrays.adjncy[span]], arrays.adjwgt[span], strict=True)) == expected


def test_fractional_weights_are_scaled_and_overflow_raises(comm):
    g = em.from_mesh(make_meshes.two_part(), comm=comm, point_weights=[0, 1e-9, 0.25, *[0.5] * 5])
    assert np.concatenate(allgather(comm, em.to_parmetis(g).vwgt))[:4].tolist() == [0, 1, 5e3, 1e4]
    heavy = g.with_weights({"vertices": np.full(g.n_owned, 2**30)})
    with pytest.raises(em.InputError, match="overflows int32"):
        em.to_parmetis(heavy)
    assert set(em.to_parmetis(heavy, dtype=np.int64).vwgt) == {2**30}


@pytest.mark.ranks(1, 2, 3, 4)
@pytest.mark.parametrize("numflag", [0, 1])
def test_parmetis_itself_takes_our_arrays(comm, numflag):
    if parmetis.load() is None:
        pytest.skip("ParMETIS is not installed; PARMETIS_LIBRARY may name its shared library")
    g = em.from_mesh(make_meshes.square(20), comm=comm, edge_types=["edges"])
    ours = em.to_parmetis(g, numflag=numflag)
    weights = {"vwgt": ours.vwgt, "adjwgt": ours.adjwgt, "ncon": ours.ncon, "numflag": numflag}
    parts, cut = parmetis.part_kway(comm, ours.vtxdist, ours.xadj, ours.adjncy, 5, **weights)
    report = em.evaluate(g, parts - numflag, 5)
    assert report.cut["edges"] == cut
    assert report.imbalance["vertices"] < 1.1
