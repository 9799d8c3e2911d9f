"""Edges whose ids ascend from rank to rank, which are placed without a sort."""

import numpy as np
import pytest

from engpar_mesh.graph.distribution import distribute
from engpar_mesh.graph.indices import PositionIndices
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.comm import Comm


def place_links(comm, links):
    """Each rank owns three vertices of a chain, in which link `i` joins `i` and `i + 1`."""
    pins = np.c_[links, links + 1].ravel().astype(np.int32)
    offsets = np.arange(0, len(pins) + 1, 2, dtype=np.int32)
    table = EdgeTable(None, links, offsets, pins, {"weights": links + 0.5})
    numbering = PositionIndices(Comm.of(comm), 3 * comm.rank + np.arange(3), 0)
    layout, (placed,) = distribute(numbering, [table])
    assert layout.ids[placed.pins].tolist() == np.c_[placed.ids, placed.ids + 1].ravel().tolist()
    assert placed.columns["weights"].tolist() == (placed.ids + 0.5).tolist()
    return placed


@pytest.mark.ranks(3)
@pytest.mark.parametrize("has_copies", [False, True])
def test_each_edge_arrives_once(comm, has_copies):
    touching = np.arange(max(3 * comm.rank - 1, 0), min(3 * comm.rank + 3, 3 * comm.size - 1))
    held = touching if has_copies else touching[touching >= 3 * comm.rank]
    assert place_links(comm, held).ids.tolist() == touching.tolist()


@pytest.mark.ranks(3)
def test_edges_that_all_stay_are_not_copied(comm):
    inside = 3 * comm.rank + np.arange(2)
    assert place_links(comm, inside).ids is inside
