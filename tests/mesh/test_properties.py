"""`from_mesh` against the naive builder, on random meshes held in every way."""

import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from support import naive
from support.meshes import WAYS, Soup, hold, random_ids, random_owners, random_soup
from support.mpi import allgather, rank_of, size_of

SEEDS = range(8)


class Case:
    """A random mesh with ids, weights and owners, and this rank's hold on it."""

    def __init__(self, comm, seed, way, primary, soup=None):
        rng = np.random.default_rng(seed)
        self.comm, self.primary, self.soup = comm, primary, soup or random_soup(rng)
        self.in_pieces = "pieces" in way
        points, cells = len(self.soup.points), len(self.soup.cells)
        self.point_ids = random_ids(rng, points) if self.in_pieces else np.arange(points)
        self.cell_ids = random_ids(rng, cells)
        self.point_weights, self.cell_weights = rng.random(points), rng.random(cells)
        self.ids = self.point_ids if primary == "points" else self.cell_ids
        self.owners = random_owners(rng, len(self.ids), size_of(comm))
        self.owner_of = dict(zip(self.ids.tolist(), self.owners.tolist(), strict=True))
        self.held = hold(rng, comm, self.soup, way)
        self.cells = [(kind, self.point_ids[nodes].tolist()) for kind, nodes in self.soup.cells]

    def build(self, without=(), **options):
        if self.held is None:
            return em.from_mesh(None, comm=self.comm, primary=self.primary, **options)
        points, cells = self.held
        given = {
            "owners": self.owners[points if self.primary == "points" else cells],
            "point_ids": self.point_ids[points] if self.in_pieces else None,
            "cell_ids": self.cell_ids[cells],
            "point_weights": self.point_weights[points],
            "cell_weights": self.cell_weights[cells],
        }
        given = {name: values for name, values in given.items() if name not in without}
        mesh = self.soup.piece(points, cells).pair
        return em.from_mesh(mesh, comm=self.comm, primary=self.primary, **given, **options)

    def cell_edges(self):
        rows = zip(self.cell_ids.tolist(), self.cells, self.cell_weights, strict=True)
        return {cell: (pins, weight) for cell, (_, pins), weight in rows}

    def sides(self, which):
        """Each side's cells, in the documented order of the sides' ids."""
        cells_of = {}
        for cell, (kind, pins) in zip(self.cell_ids.tolist(), self.cells, strict=True):
            for side in naive.sides_of(kind, pins, which):
                cells_of.setdefault(side, []).append(cell)
        for quad in [side for side in cells_of if which == "faces" and len(side) == 4]:
            halves = [side for side in cells_of if side < quad and len(cells_of[side]) == 1]
            halves = [side for side in halves if cells_of[side] != cells_of[quad]]
            if len(cells_of[quad]) > 1 or len(halves) != 2:
                continue
            cell = self.cells[self.cell_ids.tolist().index(cells_of[quad][0])]
            if halves[0] & halves[1] not in naive.sides_of(*cell, "edges"):  # they tile it
                coarse = cells_of.pop(quad)
                cells_of |= {side: cells_of[side] + coarse for side in halves}
        order = sorted(cells_of, key=lambda side: (len(side), sorted(side)))
        return {side: sorted(cells_of[side]) for side in order}


def rows_of(ids, all_ids):
    return [all_ids.tolist().index(one) for one in ids]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_points_primary(comm, seed, way):
    case = Case(comm, seed, way, "points")
    g = case.build()
    naive.assert_graph(g, comm, case.owner_of, [case.cell_edges()])
    rows = rows_of(g.vertex_ids, case.point_ids)
    assert g.coords.tolist() == case.soup.points[rows].tolist()
    assert g.vertex_weights.tolist() == case.point_weights[rows[: g.n_owned]].tolist()
    cells = g.edges["cells"]
    assert cells.cell_types.tolist() == [
        case.cells[i][0] for i in rows_of(cells.ids, case.cell_ids)
    ]
    owned = allgather(comm, cells.ids[cells.owners == rank_of(comm)].tolist())
    assert sorted(cell for some in owned for cell in some) == sorted(case.cell_ids)


@pytest.mark.parametrize("way", WAYS[2:])
@pytest.mark.parametrize("seed", SEEDS)
def test_pieces_without_cell_ids_or_owners(comm, seed, way):
    case = Case(comm, seed, way, "points")
    g = case.build(without=("cell_ids", "owners"))
    lowest = {}
    for rank, points in enumerate(allgather(comm, case.held[0])):
        for point in case.point_ids[points].tolist():
            lowest.setdefault(point, rank)
    cells = sorted(
        zip(case.cells, case.cell_weights, strict=True),
        key=lambda cell: (cell[0][0], sorted(cell[0][1])),
    )
    edges = {cell: (pins, weight) for cell, ((_, pins), weight) in enumerate(cells)}
    naive.assert_graph(g, comm, lowest, [edges])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS[:4])
def test_an_edge_type_per_cell_type(comm, seed, way):
    case = Case(comm, seed, way, "points")
    kinds = [*sorted({kind for kind, _ in case.cells}), "hexahedron27"]
    g = case.build(edge_types=kinds)
    cells = list(zip(case.cell_edges().items(), case.cells, strict=True))
    expected = [dict(edge for edge, cell in cells if cell[0] == kind) for kind in kinds]
    assert list(g.edges) == kinds
    naive.assert_graph(g, comm, case.owner_of, expected)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_sides_on_points(comm, seed, way):
    case = Case(comm, seed, way, "points")
    g = case.build(edge_types=["edges", "faces"])
    found = [naive.whole_edges(comm, edges) for edges in g.edges.values()]
    for which, edges in zip(g.edges, found, strict=True):
        assert [frozenset(edges[i][0]) for i in range(len(edges))] == list(case.sides(which))
    naive.assert_graph(g, comm, case.owner_of, found)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_cells_primary(comm, seed, way):
    case = Case(comm, seed, way, "cells")
    g = case.build(edge_types=["points", "edges", "faces"])
    cells, points = case.cell_edges(), {}
    for point, weight in zip(case.point_ids.tolist(), case.point_weights, strict=True):
        if users := sorted(cell for cell in cells if point in cells[cell][0]):
            points[point] = (users, weight)
    sides = [case.sides("edges"), case.sides("faces")]
    numbered = [{i: (users, 1) for i, users in enumerate(some.values())} for some in sides]
    naive.assert_graph(g, comm, case.owner_of, [points, *numbered])

    faces = g.edges["faces"]
    assert list(map(frozenset, faces.corners.tolist())) == [list(sides[1])[i] for i in faces.ids]
    held = rows_of(g.edges["points"].ids, case.point_ids)
    assert g.edges["points"].coords.tolist() == case.soup.points[held].tolist()
    rows = rows_of(g.vertex_ids, case.cell_ids)
    centres = [case.soup.points[list(set(case.soup.cells[row][1]))].mean(axis=0) for row in rows]
    np.testing.assert_allclose(g.coords, np.reshape(centres, (-1, 3)))
    assert g.vertex_weights.tolist() == case.cell_weights[rows[: g.n_owned]].tolist()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("primary", ["points", "cells"])
def test_eulers_formula_with_all_four_solids(comm, way, primary):
    soup = Soup.of(make_meshes.box(3))
    assert len({kind for kind, _ in soup.cells}) == 4
    case = Case(comm, 1, way, primary, soup)
    g = case.build(without=("cell_ids",), edge_types=["edges", "faces"])
    edges, faces = g.edges["edges"].n_global, g.edges["faces"].n_global
    assert (edges, faces) == (len(case.sides("edges")), len(case.sides("faces")))
    assert len(soup.points) - edges + faces - len(soup.cells) == 1
    assert g.n_global == len(case.ids)
    assert em.check_validity(g)
