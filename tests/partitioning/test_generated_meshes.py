"""Quality on meshes that are made here, against METIS and against cuts that are known."""

import numpy as np
import pymetis
import pytest
from scipy.spatial import Delaunay

import engpar_mesh as em
from partitioning.cases import whole
from support.meshes import hexahedra

VERTICES_ONLY = {"vertices": 1.03}


def graded_simplices(count, dimensions):
    """Random points that crowd towards a corner, as round a body."""
    points = np.random.default_rng(dimensions).random((count, dimensions)) ** 2
    return points, Delaunay(points).simplices


def volume(cells, parts):
    return np.count_nonzero(np.diff(np.sort(parts[cells], axis=1)))


def metis_parts(mesh, nparts):
    links = em.from_mesh(mesh).adjacency().tocsr()
    adjacency = pymetis.CSRAdjacency(links.indptr, links.indices)
    return np.array(pymetis.part_graph(nparts, adjacency, recursive=False).vertex_part)


def partition(comm, mesh, nparts):
    g = em.from_mesh(mesh, comm=comm)
    parts = whole(comm, g, em.partition(g, nparts, priorities=VERTICES_ONLY).parts)
    assert np.bincount(parts).max() <= 1.03 * len(parts) / nparts
    return parts


@pytest.mark.parametrize(("kind", "dimensions"), [("triangle", 2), ("tetra", 3)])
def test_graded_simplices_get_less_volume_than_from_metis(comm, kind, dimensions):
    points, cells = graded_simplices(8000, dimensions)
    mesh = points, [(kind, cells)]
    assert volume(cells, partition(comm, mesh, 16)) < volume(cells, metis_parts(mesh, 16))


@pytest.mark.parametrize("side", [20, pytest.param(76, marks=pytest.mark.long)])
def test_a_box_is_cut_nearly_as_well_as_into_cubes(comm, side):
    """The larger has 3.4 million pins, and so gets the search that large graphs get."""
    points, cells = hexahedra(side, side, side)
    mesh = points, [("hexahedron", cells)]
    found = volume(cells, partition(comm, mesh, 8))
    assert found <= 1.25 * volume(cells, (points >= side // 2) @ [1, 2, 4])
    assert found < 1.05 * volume(cells, metis_parts(mesh, 8))


@pytest.mark.long
@pytest.mark.ranks(1, 2)
def test_over_3_million_pins_of_tetrahedra_in_both_criteria(comm):
    points, cells = graded_simplices(120_000, 3)
    assert cells.size > 3_000_000
    mesh = points, [("tetra", cells)]
    g = em.from_mesh(mesh, comm=comm)
    result = em.partition(g, 32)
    parts = whole(comm, g, result.parts)
    held = [np.count_nonzero((parts[cells] == part).any(axis=1)) for part in range(32)]
    assert np.bincount(parts).max() <= 1.05 * len(parts) / 32
    assert max(held) <= 1.05 * np.mean(held)
    assert result.report.volume["cells"] == volume(cells, parts)
    assert volume(cells, parts) < 1.05 * volume(cells, metis_parts(mesh, 32))
