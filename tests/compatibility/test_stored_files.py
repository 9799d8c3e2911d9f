"""What a release wrote opens, whole."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import engpar_mesh as em
from compatibility import sample
from support.meshes import Soup
from support.mpi import allgather, rank_of

CELLS = Soup.of(sample.mesh()).cells
each_primary = pytest.mark.parametrize("primary", sample.PARTS)


@pytest.fixture(params=["25217a3", "01d0b20"])
def stored(request):
    return Path(__file__).parent / "releases" / request.param


def by_id(comm, ids, values):
    pieces = allgather(comm, dict(zip(ids.tolist(), values, strict=True)))
    return [value for _, value in sorted({k: v for one in pieces for k, v in one.items()}.items())]


def pins_and_weights(comm, edges):
    pins = [some.tolist() for some in np.split(edges.pin_ids, edges.offsets[1:])[:-1]]
    return by_id(comm, edges.ids, list(zip(pins, edges.weights.tolist(), strict=True)))


@each_primary
@pytest.mark.parametrize("suffix", sample.MESH_SUFFIXES)
def test_a_mesh_has_its_cells_data_and_parts(stored, primary, suffix):
    mesh = em.read_mesh(stored / f"{primary}.{suffix}")
    cells = Soup.of(mesh).cells
    assert sorted(cells) == sorted(CELLS)
    order = [cells.index(cell) for cell in CELLS]  # MED keeps cell types in an order of its own
    assert_array_equal(mesh.points, sample.POINTS)
    assert_array_equal(mesh.point_data["heat"], sample.HEAT)
    assert_array_equal(np.concatenate(mesh.cell_data["density"])[order], sample.DENSITY)
    if primary == "points":
        parts = mesh.point_data["part"]
    else:
        parts = np.concatenate(mesh.cell_data["part"])[order][: sample.N_CELLS]
    assert_array_equal(parts, sample.PARTS[primary])


@each_primary
def test_a_label_file(stored, primary):
    parts = em.read_parts(stored / f"{primary}.part", sample.mesh(), primary=primary)
    assert_array_equal(parts, sample.PARTS[primary])


@pytest.mark.ranks(3)
@each_primary
@pytest.mark.parametrize("suffix", ["pvtu", "vtu", "msh"])
def test_each_rank_gets_its_stored_part(comm, stored, primary, suffix):
    g = em.from_mesh(stored / f"{primary}.{suffix}", "part", comm=comm, primary=primary)
    assert_array_equal(np.sort(g.owned_ids), np.flatnonzero(sample.PARTS[primary] == rank_of(comm)))
    assert em.check_validity(g)


def test_a_hypergraph_set(comm, stored):
    g, parts = em.load_graph(stored / "hypergraph", comm=comm)
    assert g.is_hypergraph
    assert sum(allgather(comm, g.n_owned)) == len(sample.POINTS)
    assert_array_equal(parts, sample.PARTS["points"][g.owned_ids])
    assert_array_equal(g.vertex_weights, sample.HEAT[g.owned_ids])
    assert_array_equal(g.coords, sample.POINTS[g.vertex_ids])
    expected = [(nodes, sample.CELL_WEIGHTS[kind]) for kind, nodes in CELLS[: sample.N_CELLS]]
    assert pins_and_weights(comm, g.edges[0]) == expected


def test_a_plain_graph_set(comm, stored):
    g, parts = em.load_graph(stored / "plain", comm=comm)
    assert not g.is_hypergraph
    assert by_id(comm, g.owned_ids, parts) == sample.PARTS["points"].tolist()
    pairs = {pair for _, nodes in CELLS for pair in combinations(sorted(nodes), 2)}
    found = [tuple(sorted(pins)) for pins, _ in pins_and_weights(comm, g.edges[0])]
    assert sorted(found) == sorted(pairs)
