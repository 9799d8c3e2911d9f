"""`keep_together`, against groups that naive code joins."""

import json

import meshio
import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from engpar_mesh_adapters.cli.main import main
from files.helpers import SAMPLES
from support.meshes import WAYS, Soup, hold
from support.mpi import allgather, rank_of, size_of

N = 8
GRID = np.arange((N + 1) ** 2).reshape(N + 1, N + 1)
QUADS = [
    [GRID[i, j], GRID[i + 1, j], GRID[i + 1, j + 1], GRID[i, j + 1]]
    for i in range(N)
    for j in range(N)
]
LINES = {
    "fault": [GRID[2, 1:3], GRID[2, 3:1:-1], GRID[2, 3:5]],
    "wall": [GRID[6, 4:6]],
    "top": [GRID[4:6, N]],
    "left": [GRID[0, 6:8]],
}
CELL_SETS = {"rotor": [5 * N + 2, 7 * N + 7], "beside the fault": [2 * N + 1, 3 * N + 1]}
POINT_SETS = {"contact": [GRID[1, 6], GRID[7, 2]]}
PAIRS = np.c_[GRID[:, N], GRID[:, 0]]


def grid_piece(points, cells, lines):
    """Quads with these sets of lines. Its top is periodic with its bottom."""
    local = np.full(GRID.size, -1)
    local[points] = np.arange(len(points))
    names = np.array([name for name in lines for _ in lines[name]], str)
    ends = np.array([line for some in lines.values() for line in some], int).reshape(-1, 2)
    sets = {name: [np.empty(0, int), np.flatnonzero(names == name)] for name in lines}
    for name, members in CELL_SETS.items():
        sets[name] = [np.flatnonzero(np.isin(cells, members)), np.empty(0, int)]
    return meshio.Mesh(
        np.column_stack(np.divmod(np.array(points, int), N + 1)) * 1.0,
        [("quad", local[np.array(QUADS)[cells]]), ("line", local[ends])],
        field_data={"periodic_point_ids": PAIRS},
        point_sets={n: np.flatnonzero(np.isin(points, its)) for n, its in POINT_SETS.items()},
        cell_sets=sets,
    )


def naive_groups(names, primary, given, periodic=True):
    def at(*points):
        return {cell for cell, nodes in enumerate(QUADS) if set(points) <= set(nodes)}

    def of_cells(cells):
        return set(cells) if primary == "cells" else {p for cell in cells for p in QUADS[cell]}

    ties = [set(given)]
    for name in names:
        for line in LINES.get(name, ()):
            across = at(*(line - N)) if name == "top" and periodic else set()
            ties.append(of_cells(at(*line) | across))
        ties.append(of_cells(CELL_SETS.get(name, ())))
        points = POINT_SETS.get(name, ())
        ties.append(set(points) if primary == "points" else set().union(*map(at, points)))
    groups = []
    for tie in ties:
        touched = [group for group in groups if group & tie]
        groups = [group for group in groups if not group & tie] + [tie.union(*touched)]
    return {frozenset(group) for group in groups if len(group) > 1}


def groups_of(comm, g):
    groups = {}
    for some in allgather(comm, list(zip(g.groups, g.owned_ids, strict=True))):
        for label, id_ in some:
            groups.setdefault(label, set()).add(id_)
    return {frozenset(group) for label, group in groups.items() if label >= 0 and len(group) > 1}


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize(
    "way", [*(pytest.param(way, marks=pytest.mark.long_on_ranks) for way in WAYS[:3]), WAYS[3]]
)
def test_groups_are_the_naive_ones(comm, way, primary):
    rng = np.random.default_rng(WAYS.index(way))
    held = hold(rng, comm, Soup(np.zeros((GRID.size, 2)), [("quad", q) for q in QUADS]), way)
    lines, given = LINES, [2 * N + 3, 60] if primary == "cells" else [GRID[1, 1], GRID[8, 0]]
    if "pieces" in way:  # any rank may list a line, with or without its cells
        lines = {
            n: [one for one in LINES[n] if rng.integers(size_of(comm)) == rank_of(comm)]
            for n in LINES
        }
        ends = [point for some in lines.values() for line in some for point in line]
        held = list(dict.fromkeys([*held[0], *ends])), np.array(held[1], int)
    mesh, options = held and grid_piece(*held, lines), {"comm": comm, "primary": primary}
    if held and "pieces" in way:
        options |= {"point_ids": held[0], "cell_ids": held[1]}
    elif held:
        mesh.field_data = {"periodic_pairs": PAIRS}
    labels = held and np.where(np.isin(held[primary == "cells"], given), 7, -1)
    for names in (["fault", "wall", "top"], ["rotor", "contact"], [*LINES, *CELL_SETS]):
        g = em.from_mesh(mesh, keep_together=names, **options)
        assert groups_of(comm, g) == naive_groups(names, primary, [])
    dm = em.distribute(mesh, keep_together=names, cut_faces="wall", groups=labels, **options)
    ranks = np.full(dm.graph.n_owned, rank_of(comm))
    for group in naive_groups(names, primary, given):
        assert len(set(dm.graph.lookup(list(group), ranks))) == 1
    dm = dm.migrate(dm.graph.owned_ids % size_of(comm))
    assert groups_of(comm, dm.graph) == naive_groups(names, primary, given)
    g = em.from_mesh(mesh, keep_together=iter(["top", "wall"]), periodic=False, **options)
    assert groups_of(comm, g) == naive_groups(["top", "wall"], primary, [], periodic=False)


def baffle_pairs():
    """The cells on the two sides of each face of the baffle, by where its faces are."""
    dm = em.distribute(SAMPLES / "faults" / "baffle", primary="cells")
    centres, sides = dm.geometry().face_centres.round(9), []
    for faces in (dm.faces.sets["baffle_a"], dm.faces.sets["baffle_b"]):
        sides.append(dm.cells.ids[dm.face_cells[faces[np.lexsort(centres[faces].T)], 0]])
    return np.column_stack(sides)


def test_a_baffles_sides_share_a_rank_after_a_rebalance_and_a_restart(comm, shared_tmp):
    options = {"comm": comm, "primary": "cells", "ghosts_by": "faces", "keep_together": "baffle_b"}
    dm, pairs = em.distribute(SAMPLES / "faults" / "baffle", **options), baffle_pairs()
    dm.write(shared_tmp / "a.pvtu")
    for one in (dm, em.distribute(shared_tmp / "a.pvtu", **options)):
        assert groups_of(comm, one.graph) == set(map(frozenset, pairs))
        parted = one.migrate(one.graph.owned_ids % size_of(comm))
        for whole in (one, parted.rebalance(np.where(parted.cells.owners, 1, 2))):
            ranks = whole.graph.lookup(pairs, whole.cells.owners[: whole.cells.n_owned])
            assert (ranks[:, 0] == ranks[:, 1]).all()


def test_the_command_keeps_a_baffle(tmp_path, capsys):
    pairs, labels, parted = baffle_pairs(), tmp_path / "labels.txt", []
    for flags in ([], ["--keep", "baffle_a"]):
        case = str(SAMPLES / "faults" / "baffle")
        assert main(["partition", case, "-k", "8", "-o", str(labels), "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["nparts"] == 8
        parts = np.loadtxt(labels)[pairs]
        parted.append((parts[:, 0] != parts[:, 1]).any())
    assert parted == [True, False]


def test_a_hanging_face_keeps_its_coarse_cell_with_the_fine_ones(comm):
    points = np.array([[0, 0], [2, 0], [2, 2], [0, 2], [3, 0], [3, 1], [2, 1], [3, 2]], float)
    cells = [("quad", [[0, 1, 2, 3], [1, 4, 5, 6], [6, 5, 7, 2]]), ("line", [[1, 2], [1, 6]])]
    mesh = meshio.Mesh(points, cells, cell_sets={"coarse": [[], [0]], "fine": [[], [1]]})
    for name, expected in (("coarse", {0, 1, 2}), ("fine", {0, 1})):
        g = em.from_mesh(mesh, comm=comm, primary="cells", keep_together=name)
        assert groups_of(comm, g) == {frozenset(expected)}


def test_a_name_that_keeps_nothing_is_told(comm):
    mesh = make_meshes.plate(3) if rank_of(comm) == 0 else None
    with pytest.raises(em.InputError, match=r"no set 'coper'; it has .*'copper'"):
        em.from_mesh(mesh, comm=comm, keep_together=["left", "coper"])
    with pytest.warns(UserWarning, match="faces that all have one cell"):
        em.from_mesh(mesh, comm=comm, keep_together="left")
