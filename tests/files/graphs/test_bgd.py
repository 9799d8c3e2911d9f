import struct

import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import snapshot
from support.mpi import allgather, rank_of, size_of


def random_lists(is_hypergraph):
    """Sparse ids, two edge types, and for a plain graph parallel edges either way round."""
    rng = np.random.default_rng(5)
    ids = [2**32 - 1, *rng.choice(10**6, 29, replace=False).tolist()]
    vertices = {
        v: (rng.random(), rng.random(3).tolist(), int(rng.choice([0, 1, 2, 4]))) for v in ids
    }
    types = []
    for count in (60, 7):
        sizes = rng.integers(1, 6, count) if is_hypergraph else [2] * count
        among = ids if is_hypergraph else ids[:6]
        pins = [rng.choice(among, size, replace=is_hypergraph).tolist() for size in sizes]
        numbers = rng.choice(10**9, count, replace=False).tolist()
        types.append(
            {e: (row, rng.choice([0.1, 2.0])) for e, row in zip(numbers, pins, strict=True)}
        )
    return vertices, types


def build(comm, is_hypergraph, vertices, types, **options):
    """Uneven shares, and none on the last of several ranks."""
    ours = [v for v in vertices if v % 7 % max(size_of(comm) - 1, 1) == rank_of(comm)]
    weights, coords, parts = ([vertices[v][column] for v in ours] for column in range(3))
    g = em.create_empty_graph(comm)
    options = {"weights": weights, "coords": np.reshape(coords, (-1, 3))} | options
    g.construct_verts(is_hypergraph, ours, **options)
    for edges in types:
        held = {e: edge for e, edge in edges.items() if set(edge[0]) & set(ours)}
        rows = [row for row, _ in held.values()]
        pins = [pin for row in rows for pin in row]
        g.construct_edges(
            list(held), [*map(len, rows)], pins, [weight for _, weight in held.values()]
        )
    g.construct_ghosts()
    return g, parts


def lists_of(g, parts, comm):
    def merged(ours):
        return {key: value for share in allgather(comm, ours) for key, value in share.items()}

    columns = zip(g.vertex_weights, g.coords.tolist(), parts, strict=False)
    types = []
    for edges in g.edges.values():
        rows = [row.tolist() for row in np.split(edges.pin_ids, edges.offsets[1:])[:-1]]
        types.append(
            merged(dict(zip(edges.ids, zip(rows, edges.weights, strict=True), strict=True)))
        )
    return merged(dict(zip(g.owned_ids, columns, strict=True))), types


@pytest.mark.parametrize("is_hypergraph", [True, False])
def test_a_round_trip_keeps_all_and_does_not_depend_on_the_ranks(
    is_hypergraph, comm, shared_tmp, tmp_path_factory
):
    lists = random_lists(is_hypergraph)
    g, parts = build(comm, is_hypergraph, *lists)
    em.save_graph(g.with_overlap(2), shared_tmp / "grafo é", parts)
    loaded, labels = em.load_graph(shared_tmp / "grafo é_3.bgd", comm)
    assert loaded.is_hypergraph == is_hypergraph
    assert lists_of(loaded, labels, comm) == lists
    alone = tmp_path_factory.mktemp("alone")
    serial, serial_parts = build(None, is_hypergraph, *lists)
    em.save_graph(serial, alone / "grafo é.bgd", serial_parts)
    files = [{path.name: data for path, data in snapshot(f).items()} for f in (shared_tmp, alone)]
    assert files[0] == files[1]
    assert sorted(files[0]) == [f"grafo é_{part}.bgd" for part in range(5)]


def test_by_default_each_rank_is_a_part_and_an_older_set_goes(comm, shared_tmp):
    g, _ = build(comm, True, *random_lists(True))
    em.save_graph(g, shared_tmp / "g", np.full(g.n_owned, 9))
    em.save_graph(g, shared_tmp / "g")
    assert len(list(shared_tmp.iterdir())) == size_of(comm)
    loaded, parts = em.load_graph(shared_tmp / "g", comm)
    assert parts.tolist() == [rank_of(comm)] * g.n_owned
    assert loaded.vertex_ids.tolist() == g.vertex_ids.tolist()
    assert loaded.edges[0].pin_ids.tolist() == g.edges[0].pin_ids.tolist()


def plain_part(vertex, other, arc, owner):
    """One vertex without coordinates, and the arc from it to a ghost."""
    fields = (0, 1, vertex, 1.5, 0, 1, 0, 1, arc, 2.5, 2, vertex, other, 1, other, owner)
    return struct.pack(">IIId IIII IdIII III", *fields)


def test_the_bytes_are_as_engpar_lays_them_out(tmp_path):
    g = em.create_empty_graph()
    g.construct_verts(False, [7, 8], [1.5, 1.5])
    g.construct_edges([3], [2], [7, 8], [2.5])
    g.construct_ghosts()
    em.save_graph(g, tmp_path / "g", [0, 1])
    assert (tmp_path / "g_0.bgd").read_bytes() == plain_part(7, 8, 3, 1)
    assert (tmp_path / "g_1.bgd").read_bytes() == plain_part(8, 7, 7, 0)


def saved_set(comm, folder, files):
    if rank_of(comm) == 0:
        for part, data in files.items():
            (folder / f"g_{part}.bgd").write_bytes(data)
    allgather(comm, None)
    return folder / "g"


FIRST, SECOND = plain_part(7, 8, 0, 1), plain_part(8, 7, 0, 0)


def test_parts_may_number_their_arcs_each_from_zero(comm, shared_tmp):
    g, _ = em.load_graph(saved_set(comm, shared_tmp, {0: FIRST, 1: SECOND}), comm)
    assert (g.n_global, g.edges[0].n_global, g.coords) == (2, 1, None)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "g_0.bgd is missing"),
        ({0: FIRST, 2: SECOND}, "g_1.bgd is missing"),
        ({0: FIRST}, "ghosts of part 1, whose file is missing"),
        ({0: FIRST, 1: SECOND[:-5]}, "g_1.bgd: .*cut off"),
        ({0: FIRST, 1: SECOND + b"x"}, "goes on after"),
        ({0: FIRST, 1: b""}, "empty"),
        ({0: FIRST, 1: b"3 2\n2\n1 3\n2\n"}, "not in .bgd format"),
        ({0: FIRST, 1: b"\0\0\0\0\xff\xff\xff\xff"}, "before its 4294967295 vertices"),
        ({0: FIRST, 1: b"\0\0\0\1" + SECOND[4:]}, "differ in kind"),
        ({0: FIRST, 1: FIRST}, "not a valid graph"),
        ({0: FIRST, 1: plain_part(8, 9, 1, 0)}, "must be undirected"),
        ({0: FIRST, 1: plain_part(8, 7, 1, 1)}, "ghost 7 is given the wrong owner"),
    ],
)
def test_a_bad_set_is_refused_on_every_rank(files, cause, comm, shared_tmp):
    with pytest.raises(em.MeshFileError, match=cause):
        em.load_graph(saved_set(comm, shared_tmp, files), comm)


@pytest.mark.parametrize(
    ("vertex", "edge", "options", "cause"),
    [
        (2**32, 0, {}, "vertex id 4294967296 does not fit"),
        (-7, 0, {}, "vertex id -7 does not fit"),
        (0, 2**32, {}, "edge id 4294967296 does not fit"),
        (0, 0, {"weights": [[1, 2]]}, "one weight per vertex"),
        (0, 0, {"groups": [3]}, "cannot hold groups"),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_changes(
    vertex, edge, options, cause, comm, shared_tmp
):
    prefix = saved_set(comm, shared_tmp, {0: FIRST, 1: SECOND})
    before = snapshot(shared_tmp)
    options = options if rank_of(comm) == vertex % 7 % max(size_of(comm) - 1, 1) else {}
    g, _ = build(comm, True, {vertex: (1, [0, 0, 0], 0)}, [{edge: ([vertex], 1)}], **options)
    with pytest.raises(em.MeshFileError, match=cause):
        em.save_graph(g, prefix)
    assert snapshot(shared_tmp) == before


def test_a_bad_folder_or_label_is_refused_on_every_rank(comm, shared_tmp):
    g, parts = build(comm, True, *random_lists(True))
    with pytest.raises(em.MeshFileError, match="there is no folder"):
        em.save_graph(g, shared_tmp / "absent" / "g", parts)
    with pytest.raises(em.InputError, match="parts must be from 0 to 99999"):
        em.save_graph(g, shared_tmp / "g", np.full(g.n_owned, 10**6))
