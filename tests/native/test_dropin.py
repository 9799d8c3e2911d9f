"""The drop-in, called through ctypes, against naive measures of a grid."""

import ctypes

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from support.metis import option_places, system_header
from support.mpi import allgather, rank_of, size_of

SIDE = 12
N = SIDE * SIDE
XY = np.stack(np.divmod(np.arange(N), SIDE), 1)
GRID = csr_array((np.abs(XY[:, None] - XY).sum(axis=2) == 1) * (1 + (XY[:, :1] + XY[:, 0]) % 2))
QUADS = np.flatnonzero((XY < SIDE - 1).all(axis=1))[:, None] + [0, SIDE, SIDE + 1, 1]
WEIGHTS = np.stack([np.ones(N, int), 1 + 2 * (XY[:, 1] < 4)], 1)


class Library:
    """Lists become idx_t or real_t arrays, by their first entry. Arrays pass as they are."""

    def __init__(self, prefix, bits, header, comm):
        self._library = ctypes.CDLL(prefix / "lib" / "libengpar_mesh_metis.so")
        self.idx, self._real = f"i{bits // 8}", f"f{bits // 8}"
        self._header, self._comm = header, comm

    def out(self, count):
        return np.full(count, -7, self.idx)

    def options(self, **values):
        places = {option_places(self._header)[name]: value for name, value in values.items()}
        return [places.get(place, -1) for place in range(40)]

    def __call__(self, name, *arguments):
        arrays = [self._array(value) for value in arguments]
        pointers = [None if a is None else ctypes.c_void_p(a.ctypes.data) for a in arrays]
        if name.lower().startswith("parmetis"):
            from mpi4py import MPI

            handle = ctypes.c_int(self._comm.py2f())
            pointers.append(
                ctypes.byref(handle)
                if name.islower()
                else ctypes.c_void_p(MPI._addressof(self._comm))
            )
        return getattr(self._library, name)(*pointers)

    def _array(self, value):
        if value is None:
            return None
        return np.ascontiguousarray(
            value, self._real if np.asarray(value).dtype.kind == "f" else self.idx
        )


@pytest.fixture(params=[32, 64])
def metis(request):
    prefix = request.getfixturevalue("prefix" if request.param == 32 else "wide_prefix")
    header = system_header() if request.param == 32 else prefix / "metis.h"
    return Library(prefix, request.param, header, None)


@pytest.fixture
def parmetis(comm, prefix):
    return Library(prefix, 32, None, comm)


def own(comm, count):
    """An uneven distribution, with an empty rank if there are several; and this rank's rows."""
    bounds = (np.linspace(0, 1, max(size_of(comm), 2)) ** 2 * count).astype(int)
    bounds = np.r_[0, bounds][-size_of(comm) - 1 :]
    return bounds, slice(*bounds[rank_of(comm) :][:2])


def graph(comm, base=0):
    bounds, rows = own(comm, N)
    return bounds + base, GRID[rows].indptr + base, GRID[rows].indices + base


def whole(comm, values):
    return np.concatenate(allgather(comm, values))


def cut_of(parts, matrix=GRID):
    entries = matrix.tocoo()
    return entries.data[parts[entries.row] != parts[entries.col]].sum() // 2


def dual(common):
    uses = csr_array((np.ones(QUADS.size, int), QUADS.ravel(), 4 * np.arange(len(QUADS) + 1)))
    return csr_array(((uses @ uses.T).toarray() >= common) * (1 - np.eye(len(QUADS), dtype=int)))


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize(
    "name", ["ParMETIS_V3_PartKway", "ParMETIS_V3_PartGeomKway", "parmetis_v3_partkway_"]
)
@pytest.mark.long_on_ranks
def test_part_kway_honours_each_weights_targets_and_tolerance(comm, parmetis, name):
    rows, base = own(comm, N)[1], int(name.islower())
    targets, limits = np.array([[0.5, 0.4], [0, 0], [0.25, 0.3], [0.25, 0.3]]), [1.02, 1.1]
    geometry = [2, XY[rows] * 1.0] * ("Geom" in name)
    cut, part = parmetis.out(1), parmetis.out(rows.stop - rows.start)
    arguments = (
        WEIGHTS[rows],
        GRID[rows].data,
        3,
        base,
        *geometry,
        2,
        4,
        targets,
        limits,
        [0],
        cut,
        part,
    )
    assert parmetis(name, *graph(comm, base), *arguments) == 1
    parts = whole(comm, part) - base
    loads = np.stack([np.bincount(parts, column, 4) for column in WEIGHTS.T], 1)
    assert (loads <= targets * limits * WEIGHTS.sum(axis=0)).all()
    assert cut == cut_of(parts) < 70


@pytest.mark.ranks(1, 3)
def test_repartitioning_starts_from_the_ranks_or_from_part(comm, parmetis):
    rows, start = own(comm, N)[1], (XY[:, 0] > 3) * 1 + (XY[:, 0] > 5)
    count, cut, moved = rows.stop - rows.start, parmetis.out(1), {}
    for itr in (1e-3, 1e6):
        part, sizes = start[rows].astype("i4"), 1 + 50 * (XY[rows, 1] < 6)
        arguments = None, sizes, None, 0, 0, 1, 3, None, [1.05], [itr], [1, 0, 3, 2], cut, part
        assert parmetis("ParMETIS_V3_AdaptiveRepart", *graph(comm), *arguments) == 1
        parts = whole(comm, part)
        assert (np.bincount(parts).max() <= 50, cut) == (True, cut_of(parts, 1 * (GRID > 0)))
        moved[itr] = parts != start
    assert not moved[1e-3][XY[:, 1] < 6].any()
    assert moved[1e6][XY[:, 1] < 6].any()
    part = parmetis.out(count)
    arguments = None, None, 0, 0, 1, comm.size, None, None, [0], cut, part
    assert parmetis("ParMETIS_V3_RefineKway", *graph(comm), *arguments) == 1
    assert np.bincount(whole(comm, part)).max() <= 1.05 * N / comm.size


@pytest.mark.ranks(1, 3)
def test_part_geom(comm, parmetis):
    bounds, rows = own(comm, N)
    part = parmetis.out(rows.stop - rows.start)
    assert parmetis("ParMETIS_V3_PartGeom", bounds, 2, XY[rows] * [2.0, 1.0], part) == 1
    assert (whole(comm, part) == XY[:, 0] * comm.size // SIDE).all()


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("common", [1, 2])
def test_meshes(comm, parmetis, common):
    bounds, rows = own(comm, len(QUADS))
    count, expected = rows.stop - rows.start, dual(common)[rows]
    mesh, results = (
        (bounds + 1, 4 * np.arange(count + 1) + 1, QUADS[rows] + 1),
        np.zeros((2, 2), "i4"),
    )
    assert parmetis("ParMETIS_V3_Mesh2Dual", *mesh, 1, common, *results) == 1
    for address, wanted in zip(
        results.view("u8")[:, 0].tolist(), (expected.indptr, expected.indices), strict=True
    ):
        assert ctypes.string_at(address, 4 * len(wanted)) == (wanted + 1).astype("i4").tobytes()
        ctypes.CDLL(None).free(ctypes.c_void_p(address))
    cut, part, weights = parmetis.out(1), parmetis.out(count), 1 + QUADS[:, 0] % 3
    arguments = weights[rows], 2, 1, 1, common, 3, None, [1.03], [0], cut, part
    assert parmetis("ParMETIS_V3_PartMeshKway", *mesh, *arguments) == 1
    assert cut == cut_of(whole(comm, part), dual(common))
    assert np.bincount(whole(comm, part) - 1, weights).max() <= 1.03 * weights.sum() / 3


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("name", ["ParMETIS_V3_NodeND", "ParMETIS_V32_NodeND"])
def test_orderings(comm, parmetis, name):
    rows = own(comm, N)[1]
    order, sizes = parmetis.out(rows.stop - rows.start), parmetis.out(2 * comm.size)
    settings = [1, [0]] if "V3_" in name else [WEIGHTS[rows, 1], 1, *[None] * 4, [1.1], 5, None]
    assert parmetis(name, *graph(comm, 1), *settings, order, sizes) == 1
    positions = whole(comm, order) - 1
    assert sorted(positions) == list(range(N))
    assert sizes[sizes >= 0].sum() == N
    if comm.size > 1:
        sides = np.searchsorted(np.cumsum(sizes[:2]), positions, side="right")
        assert (GRID[sides == 0][:, sides == 1].nnz, sizes[2] <= SIDE) == (0, True)


@pytest.mark.ranks(1, 3)
def test_bad_input_on_one_rank_is_an_error_on_all_and_printed_once(comm, parmetis, capfd):
    bounds, xadj, adjncy = graph(comm)
    adjncy[:1] = 999 if comm.rank == comm.size - 1 else adjncy[:1]
    part = parmetis.out(len(xadj) - 1)
    arguments = None, None, 0, 0, 1, 2, None, None, [0], parmetis.out(1), part
    assert parmetis("ParMETIS_V3_PartKway", bounds, xadj, adjncy, *arguments) == -4
    assert "".join(allgather(comm, capfd.readouterr().err)).count("adjncy[0] makes 999") == 1
    assert (part == -7).all()


@pytest.mark.parametrize(
    "name", ["METIS_PartGraphKway", "METIS_PartGraphRecursive", "metis_partgraphkway_"]
)
def test_metis_graphs(metis, name):
    cut, part = metis.out(1), metis.out(N)
    options = metis.options(NUMBERING=1, CONTIG=1, UFACTOR=50, SEED=4, NCUTS=2)
    lists = N, 2, GRID.indptr + 1, GRID.indices + 1, WEIGHTS, None, GRID.data
    assert metis(name, *lists, 3, None, None, options, cut, part) == 1
    assert cut == cut_of(part)
    for label in (1, 2, 3):
        assert (WEIGHTS[part == label].sum(axis=0) <= 1.05 * WEIGHTS.sum(axis=0) / 3).all()
        assert connected_components(GRID[part == label][:, part == label])[0] == 1


def test_metis_volume_and_default_tolerances(metis):
    volume, part, sizes = metis.out(1), metis.out(N), 1 + XY[:, 0] % 3
    lists = N, 1, GRID.indptr, GRID.indices, None, sizes, None, 4, None, None
    assert metis("METIS_PartGraphKway", *lists, metis.options(OBJTYPE=1), volume, part) == 1
    others = [len({*part[GRID[[at]].indices]} - {part[at]}) for at in range(N)]
    assert (volume, np.bincount(part).max() <= 37) == (sizes @ others, True)
    assert metis("METIS_PartGraphRecursive", *lists, None, volume, part) == 1
    assert np.bincount(part).tolist() == [36] * 4


def test_metis_meshes(metis):
    mesh = len(QUADS), N, 4 * np.arange(len(QUADS) + 1), QUADS, None, None
    cut, epart, npart = metis.out(1), metis.out(len(QUADS)), metis.out(N)
    assert metis("METIS_PartMeshDual", *mesh, 2, 3, [0.5, 0.25, 0.25], None, cut, epart, npart) == 1
    assert (cut, np.bincount(epart)[0] > 57) == (cut_of(epart, dual(2)), True)
    assert all(npart[node] in epart[(node == QUADS).any(axis=1)] for node in range(N))
    assert metis("METIS_PartMeshNodal", *mesh, 4, None, None, cut, epart, npart) == 1
    assert cut == cut_of(npart, csr_array((np.abs(XY[:, None] - XY).max(axis=2) == 1) * 1))
    assert (npart[QUADS] == epart[:, None]).any(axis=1).all()


def test_metis_errors_and_the_effort(metis, capfd, monkeypatch):
    def status(xadj=GRID.indptr, nparts=2, ubvec=None):
        lists = N, 1, xadj, GRID.indices, None, None, None, nparts, None, ubvec, None
        return metis(
            "METIS_PartGraphKway", *lists, metis.out(1), metis.out(N)
        ), capfd.readouterr().err

    assert status() == (1, "")
    assert status(xadj=None) == (-2, "engpar-mesh: METIS_PartGraphKway: error: xadj is NULL\n")
    assert "nparts must be from 1" in status(nparts=0)[1]
    assert "ubvec must be at least 1" in status(ubvec=[0.03])[1]
    monkeypatch.setenv("ENGPAR_MESH_EFFORT", "best")
    assert "effort must be one of" in status()[1]


def test_metis_takes_a_sparsity_pattern_with_repeats_and_one_way_arcs(metis):
    rows = [[at, *GRID[[at]].indices, *GRID[[at]].indices[:1], (at + 30) % N] for at in range(N)]
    xadj, adjncy = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    adjwgt, sources = 1 + np.arange(len(adjncy)) % 3, np.repeat(np.arange(N), np.diff(xadj))
    objective, part = metis.out(1), metis.out(N)
    lists = N, 1, xadj, adjncy, None, None, adjwgt, 4, None, None
    assert metis("METIS_PartGraphKway", *lists, None, objective, part) == 1
    assert objective == adjwgt[part[sources] != part[adjncy]].sum() // 2
    assert metis("METIS_PartGraphKway", *lists, metis.options(OBJTYPE=1), objective, part) == 1
    around = [{*adjncy[sources == at], *sources[adjncy == at]} for at in range(N)]
    assert objective == sum(len({*part[[*others]]}) - 1 for others in around)


@pytest.mark.ranks(1, 3)
def test_parmetis_takes_the_diagonal_and_unequal_directions(comm, parmetis):
    matrix = csr_array(GRID.toarray() * (1 + 2 * np.tri(N, dtype=int)) + np.eye(N, dtype=int))
    bounds, rows = own(comm, N)
    lists = bounds, matrix[rows].indptr, matrix[rows].indices, None, matrix[rows].data
    cut, part = parmetis.out(1), parmetis.out(rows.stop - rows.start)
    assert parmetis("ParMETIS_V3_PartKway", *lists, 1, 0, 1, 4, None, None, [0], cut, part) == 1
    assert cut == cut_of(whole(comm, part), matrix)


@pytest.mark.parametrize("nparts", [1, 4])
@pytest.mark.parametrize("base", [0, 1])
def test_indices_of_another_width_are_refused(metis, capfd, nparts, base):
    options, metis.idx = metis.options(NUMBERING=base or -1), {"i4": "i8", "i8": "i4"}[metis.idx]
    part = metis.out(2 * N)
    lists = [N, 0], [1, 0], GRID.indptr + base, GRID.indices + base, None, None, None, [nparts, 0]
    assert metis("METIS_PartGraphKway", *lists, None, None, options, metis.out(2), part) == -2
    assert ("--metis-header" in capfd.readouterr().err, (part == -7).all()) == (True, True)


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("nparts", [1, 4])
def test_parmetis_refuses_wider_indices(comm, parmetis, capfd, nparts):
    parmetis.idx = "i8"
    part = parmetis.out(N)
    arguments = None, None, 0, 0, 1, nparts, None, None, [0], parmetis.out(1), part
    assert parmetis("ParMETIS_V3_PartKway", *graph(comm), *arguments) == -4
    assert "idx_t has not 32 bits" in "".join(allgather(comm, capfd.readouterr().err))


@pytest.mark.parametrize(
    ("tpwgts", "ubvec"), [([0.25] * 4 + [0] * 4, None), (None, [1.03, 0]), (None, [1.05, 0])]
)
def test_reals_of_another_width_are_refused(metis, capfd, tpwgts, ubvec):
    metis._real = {"f4": "f8", "f8": "f4"}[metis._real]
    lists = N, 1, GRID.indptr, GRID.indices, None, None, None, 4, tpwgts, ubvec, None
    assert metis("METIS_PartGraphKway", *lists, metis.out(1), metis.out(N)) == -2
    assert "if the program's real_t has not" in capfd.readouterr().err


def test_a_tolerance_in_another_versions_place_is_not_ignored(metis, wide_prefix, capfd):
    metis._header = wide_prefix / "metis.h" if metis.idx == "i4" else system_header()
    lists = N, 1, GRID.indptr, GRID.indices, None, None, None, 4, None, None
    options = metis.options(UFACTOR=5)
    assert metis("METIS_PartGraphKway", *lists, options, metis.out(1), metis.out(N)) == -2
    assert "--metis-header" in capfd.readouterr().err


@pytest.mark.ranks(3)
@pytest.mark.parametrize("seed", range(3))
def test_part_kway_leaves_a_well_spread_strip_where_it_is(comm, parmetis, seed):
    """Each seed also deals the thirds of the strip to the ranks in another order."""
    x, y = np.divmod(np.roll(np.arange(960), 320 * seed), 8)
    strip = csr_array((np.abs(x[:, None] - x) + np.abs(y[:, None] - y) == 1) * 1)
    rows, part = strip[320 * comm.rank :][:320], parmetis.out(320)
    lists = 320 * np.arange(4), rows.indptr, rows.indices, None, None, 0, 0, 1, 3, None, None
    assert parmetis("ParMETIS_V3_PartKway", *lists, [1, 0, seed], parmetis.out(1), part) == 1
    assert whole(comm, part != comm.rank).sum() <= 32
