"""`balance`, called again and again, must not let the parts decay."""

import numpy as np
import pytest

import engpar_mesh as em
from partitioning.cases import grid_graph

VERTICES_ONLY = {"vertices": 1.05}


def heated(g, step):
    """A disc five times as heavy, which circles in 25 steps."""
    angle = 2 * np.pi * step / 25
    centre = 75 + 45 * np.array([np.cos(angle), np.sin(angle)])
    return g.with_weights({"vertices": 1.0 + 4 * (np.hypot(*(g.coords - centre).T) < 22)})


def follow(g, cost):
    results = [em.partition(heated(g, 0), 16, priorities=VERTICES_ONLY)]
    for step in range(1, 51):
        options = {"priorities": VERTICES_ONLY, "migration_cost": cost}
        results.append(em.balance(heated(g, step), results[-1].parts, **options))
    assert all(result.met for result in results)
    return results


@pytest.mark.long
def test_parts_follow_a_hot_disc_for_two_turns():
    g = grid_graph(None, 150, 150)
    thrifty, default = follow(g, 10), follow(g, None)
    fresh, *later = (result.report for result in thrifty)
    assert max(report.volume["cells"] for report in later) <= 1.4 * fresh.volume["cells"]
    assert max(report.extra_pieces for report in later) <= 2
    assert sum(each.moved for each in thrifty[1:]) < sum(each.moved for each in default[1:])
