"""Where the working copy goes, on more simulated ranks than one team has."""

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh.graph.ngraph import share_of
from engpar_mesh.partitioning.options import Options, Shape
from engpar_mesh.partitioning.placement import locality
from engpar_mesh.partitioning.problem import Problem
from support.meshes import hexahedra
from support.simulation import Simulation

RANKS = 11
POINTS, CELLS = hexahedra(24, 20, 16)
COUNT = len(POINTS)


@pytest.fixture
def dealt_sizes(monkeypatch):
    """The graphs that placement deals out. Teams of four make two rounds of eleven ranks."""
    sizes, bisect = [], locality.bisect
    monkeypatch.setattr(locality, "TEAMS_PER_TEAM", 4)
    monkeypatch.setattr(
        locality,
        "bisect",
        lambda *given: (sizes.append(len(given[1])), bisect(*given))[1],
    )
    return sizes


def placed(owners, cells=CELLS):
    """The rank that placement gives each point, or None if it moves nothing."""

    def place(comm):
        mesh = (POINTS, {"hexahedron": cells}) if comm.rank == 0 else None
        g = em.from_mesh(mesh, owners, comm=comm)
        request = Options.checked(share_of(g, "partition"), Shape(2), None, None, None, False)
        level = Problem.of(request, np.full(g.n_owned, -1, np.int32)).level
        ranks = locality.better_ranks(level, np.random.default_rng(comm.rank))
        return None if ranks is None else g.gather(ranks)

    return Simulation(RANKS).run(place)[0]


@pytest.fixture(scope="module")
def whole():
    return em.from_mesh((POINTS, {"hexahedron": CELLS}))


@pytest.fixture(scope="module")
def ours(whole):
    return em.partition(whole, RANKS, effort="fast")


def test_our_own_partition_stays_where_it_is(ours, dealt_sizes):
    assert ours.report.cut["cells"] > locality.MOST_CUT * len(CELLS)
    assert placed(ours.parts) is None
    assert not dealt_sizes


@pytest.mark.parametrize(
    "owners",
    [np.random.default_rng(0).integers(RANKS, size=COUNT), np.full(COUNT, 4)],
    ids=["scattered", "on one rank"],
)
def test_a_poor_distribution_becomes_even_and_compact(whole, ours, dealt_sizes, owners):
    report = em.evaluate(whole, placed(owners), RANKS)
    assert report.imbalance["vertices"] < 1.2
    assert report.cut["cells"] < 2.3 * ours.report.cut["cells"]  # at random, 4.7 times
    assert max(dealt_sizes) < 1.3 * 4 * locality.REGIONS_PER_TEAM


def test_points_that_no_region_reaches_are_dealt_out_evenly(dealt_sizes):
    counts = np.bincount(placed(np.zeros(COUNT, int), CELLS[:5]), minlength=RANKS)
    assert counts.max() < 1.2 * counts.mean()
