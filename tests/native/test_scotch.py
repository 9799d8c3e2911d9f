"""The drop-in for Scotch, on graphs that the system's Scotch holds, against naive measures."""

import ctypes
import re

import numpy as np
import pytest
from scipy.sparse import csr_array

import engpar_mesh as em
from support.clients import preloading
from support.mpi import run_program
from support.native import PROGRAMS, compiled, installed, lists, needed, run

SIDE = 20
N = SIDE * SIDE
XY = np.stack(np.divmod(np.arange(N), SIDE), 1)
GRID = csr_array((np.abs(XY[:, None] - XY).sum(axis=2) == 1) * (1 + 8 * (XY[:, :1] != XY[:, 0])))
WEIGHTS = 1 + 3 * (XY[:, 0] < 5)
#: The flags of a strategy, as in scotch.h.
QUALITY, BALANCE, SAFETY, RECURSIVE = 0x1, 0x4, 0x8, 0x100


class Calls:
    """A library's calls, by their names after `SCOTCH_`. Arrays that are passed are kept."""

    def __init__(self, path):
        self._library, self._kept = ctypes.CDLL(path), []

    def __call__(self, name, *arguments):
        return self._library[f"SCOTCH_{name}"](*map(self._converted, arguments))

    def new(self, kind):
        made = np.zeros(128)
        assert self(f"{kind}Init", made) == 0
        return made

    def made(self, kind, name, *arguments):
        made = self.new(kind)
        assert self(kind + name, made, *arguments) == 0
        return made

    def _converted(self, value):
        if isinstance(value, list | np.ndarray):
            is_object = np.asarray(value).dtype == float
            self._kept.append(np.ascontiguousarray(value, float if is_object else "i4"))
            return self._kept[-1].ctypes
        return ctypes.c_double(value) if isinstance(value, float) else value


@pytest.fixture
def scotch():
    installed("/usr/include/scotch/scotch.h", "Debian's libscotch-dev")
    return Calls("libscotch.so")


@pytest.fixture
def ours(prefix, scotch, monkeypatch):
    monkeypatch.setenv("ENGPAR_MESH_LOG", "1")
    calls = Calls(prefix / "lib" / "libengpar_mesh_scotch.so")
    calls("randomSeed", 0)
    return calls


def grid(scotch, base=0, is_compact=True, weights=None):
    """Without compactness, the rows lie backwards, with rubbish between them."""
    begins, ends, targets, loads = GRID.indptr, None, GRID.indices, GRID.data
    if not is_compact:
        begins, (targets, loads) = 5 * np.arange(N)[::-1], np.full((2, 5 * N), -99)
        ends = begins + np.diff(GRID.indptr) + base
        places = np.concatenate([np.arange(a, b - base) for a, b in zip(begins, ends, strict=True)])
        targets[places], loads[places] = GRID.indices, GRID.data
    arrays = begins + base, ends, weights, None, GRID.nnz, targets + base, loads
    graph = scotch.made("graph", "Build", base, N, *arrays)
    assert scotch("graphCheck", graph) == 0
    return graph


def cut_of(parts):
    entries = GRID.tocoo()
    return entries.data[parts[entries.row] != parts[entries.col]].sum() // 2


def unset():
    return np.full(N, -1, "i4")


def pythons(nparts, tolerance, weights=None, **options):
    g = em.from_parmetis([0, N], GRID.indptr, GRID.indices, vwgt=weights, adjwgt=GRID.data)
    return em.partition(g, nparts, priorities={"vertices": tolerance}, **options).parts.tolist()


@pytest.mark.parametrize(("base", "is_compact"), [(0, True), (1, True), (0, False), (1, False)])
def test_weights_bases_and_rows_in_any_place(scotch, ours, capfd, base, is_compact):
    graph, parts, theirs = grid(scotch, base, is_compact, WEIGHTS), unset(), unset()
    assert ours("graphPart", graph, 3, scotch.new("strat"), parts) == 0
    assert scotch("graphPart", graph, 3, scotch.new("strat"), theirs) == 0
    assert set(parts) == set(theirs)
    assert np.bincount(parts, WEIGHTS).max() <= 1.01 * WEIGHTS.sum() / 3
    assert f"SCOTCH_graphPart: 3 parts on 1 ranks, cut {cut_of(parts)}," in capfd.readouterr().err
    assert parts.tolist() == pythons(3, 1.01, WEIGHTS)


@pytest.mark.parametrize("flags", [0, QUALITY | BALANCE, SAFETY | RECURSIVE])
def test_the_tolerance_and_the_seed(scotch, ours, flags):
    strategy, parts = scotch.made("strat", "GraphMapBuild", flags, 7, 0.125), unset()
    ours("randomSeed", 11)
    assert ours("graphPart", grid(scotch), 7, strategy, parts) == 0
    assert parts.tolist() == pythons(7, 1.125, seed=11)
    assert parts.tolist() not in (pythons(7, 1.01, seed=11), pythons(7, 1.125))


def test_a_weighted_architecture(scotch, ours):
    shares, parts = np.array([1, 5, 2, 2]), unset()
    architecture = scotch.made("arch", "Cmpltw", 4, shares)
    assert ours("graphMap", grid(scotch), architecture, scotch.new("strat"), parts) == 0
    assert (np.bincount(parts) <= 1.01 * N * shares / 10).all()


def test_a_tleaf_is_nodes(scotch, ours):
    architecture, parts = scotch.made("arch", "Tleaf", 3, [2, 1, 5], [10, 3, 1]), unset()
    assert ours("graphMap", grid(scotch), architecture, scotch.new("strat"), parts) == 0
    assert parts.tolist() == pythons((2, 5), 1.01)
    domains = np.zeros((3, 32))
    for domain, part in zip(domains, (0, 4, 5), strict=True):
        assert scotch("archDomTerm", architecture, domain, part) == 0
    assert [scotch("archDomDist", architecture, domains[0], one) for one in domains[1:]] == [1, 14]


@pytest.mark.parametrize("name", ["graphPartFixed", "graphMapFixed", "graphMapFixedCompute"])
def test_fixed_vertices(scotch, ours, capfd, name):
    graph, architecture, parts = grid(scotch), scotch.made("arch", "Cmplt", 4), unset()
    parts[[0, 1, N - 1]] = 3, 2, 3
    arguments = 4 if "Part" in name else architecture, scotch.new("strat"), parts
    if "Compute" in name:
        mapping = np.zeros(16)
        assert ours("graphMapInit", graph, mapping, architecture, parts) == 0
        arguments = mapping, scotch.new("strat")
    assert ours(name, graph, *arguments) == 0
    assert (parts[[0, 1, N - 1]].tolist(), np.bincount(parts).max() <= 101) == ([3, 2, 3], True)
    assert f"{name}: 4 parts" in capfd.readouterr().err


def test_remapping_weighs_the_cut_against_what_moves(scotch, ours, capfd):
    old, sizes, moved = (XY[:, 1] > 7) * 1, 1 + 99 * (XY[:, 0] < 10), {}
    for price in (1e-5, 100.0):
        parts, strategy = unset(), scotch.new("strat")
        assert ours("graphRepart", grid(scotch), 2, old, price, sizes, strategy, parts) == 0
        assert np.bincount(parts).max() <= 202
        moved[price] = sizes @ (parts != old), cut_of(parts)
    assert moved[100.0][0] <= 60 < moved[1e-5][0]
    assert moved[1e-5][1] < moved[100.0][1]
    old = np.select([XY[:, 1] < 10, XY[:, 1] > 15], [0, 1], -1)
    assert ours("graphRepart", grid(scotch), 2, old, 100.0, None, scotch.new("strat"), parts) == 0
    assert (parts == (XY[:, 1] > 9)).mean() > 0.98
    assert capfd.readouterr().err.count("graphRepart: 2 parts") == 3


@pytest.mark.parametrize(
    ("architecture", "strategy", "reason"),
    [
        (("Mesh2", 2, 2), None, "the architecture is 'mesh2D'"),
        (("Tleaf", 3, [2, 2, 2], [9, 3, 1]), None, "the tleaf has 3 levels"),
        (("Cmplt", 4), ("GraphMap", b"r{bal=0.01,sep=hf}"), "the strategy is the program's own"),
        (
            ("Cmplt", 4),
            ("GraphClusterBuild", 0, 150, 1.0, 0.05),
            "the strategy is the program's own",
        ),
    ],
)
def test_the_rest_is_left_to_scotch(scotch, ours, capfd, architecture, strategy, reason):
    found = [unset(), unset()]
    for calls, parts in zip((ours, scotch), found, strict=True):
        scotch("randomReset")
        how = scotch.made("strat", *strategy) if strategy else scotch.new("strat")
        assert calls("graphMap", grid(scotch), scotch.made("arch", *architecture), how, parts) == 0
    assert capfd.readouterr().err == f"engpar-mesh: SCOTCH_graphMap: left to Scotch: {reason}\n"
    assert set(found[0]) == set(found[1]) > {0}


def test_bad_input_and_no_vertices(scotch, ours, capfd):
    parts = np.full(N, 9, "i4")
    assert ours("graphPartFixed", grid(scotch), 4, scotch.new("strat"), parts) == 1
    assert re.match("engpar-mesh: SCOTCH_graphPartFixed: error: .*fixed", capfd.readouterr().err)
    assert ours("graphPart", scotch.new("graph"), 4, scotch.new("strat"), None) == 0
    assert (parts == 9).all()


@pytest.mark.parametrize("program", ["scotch_gpart", "scotch_gpart-int64"])
def test_scotchs_own_program_saves_and_measures_our_parts(prefix, tmp_path, program):
    rows = [[len(row), *row] for row in np.split(GRID.indices, GRID.indptr[1:-1])]
    np.savetxt(tmp_path / "grid.grf", np.concatenate([[0, N, GRID.nnz, 0, 0], *rows]), "%d")
    command = needed(program), 7, "grid.grf", "grid.map", "-b0.02", "-vm"
    done = run_program(None, *preloading(prefix, "scotch"), *command, cwd=tmp_path)
    parts, entries = np.loadtxt(tmp_path / "grid.map", int, skiprows=1)[:, 1], GRID.tocoo()
    cut = np.count_nonzero(parts[entries.row] != parts[entries.col]) // 2
    assert f"SCOTCH_graphMapCompute: 7 parts on 1 ranks, cut {cut}," in done.stderr
    assert re.search(rf"CommCutSz=\S+\s\({cut}\)", done.stdout)
    assert np.bincount(parts).max() <= 1.02 * N / 7


def test_a_program_that_is_linked_with_both(prefix, scotch, tmp_path):
    libraries = "engpar_mesh_scotch", "scotch", "scotcherr", "dl"
    program = compiled(prefix, PROGRAMS / "scotch_host.c", tmp_path, libraries)
    done = run(None, program, ENGPAR_MESH_LOG="1")
    assert lists(done) == {(0, "one"): [0, 0, 0], (0, "fortran"): [0, 3, 1], (0, "own"): [0, 2, 1]}
    assert [line.split(": ", 2)[2][:21] for line in done.stderr.splitlines()] == [
        "left to Scotch: there",
        "3 parts on 1 ranks, c",
        "left to Scotch: the s",
    ]
