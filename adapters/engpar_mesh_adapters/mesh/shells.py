"""Which entries of a mesh in pieces are cells. What a shell would lie on may be on another rank."""

from functools import partial

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, distinct_pairs, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.boundary_cells import rows_within
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.model.blocks import Csr
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.selection import (
    default_cells,
    element_types,
    lie_on_cells,
    named_cells,
)


def choose_cells(
    comm: Comm, mesh: LocalMesh, points: Points, wanted: object, all_types: list[str]
) -> Array:
    """Marks the entries that are cells. Collective."""
    if wanted is not None:
        return named_cells(mesh, wanted, all_types, comm.union(element_types(mesh)))
    dimensions = set(map(topology.dimension, all_types))
    highest = max(dimensions, default=0)
    is_open = comm.any(mesh.roles is None and mesh.blocks) and bool(dimensions - {0, highest})
    is_spread = is_open and points.comm.size > 1
    return default_cells(mesh, highest, partial(_lie_anywhere, points) if is_spread else None)


def _lie_anywhere(points: Points, cells: Csr, dimensions: Array, rings: Csr, own: Array) -> Array:
    """`lie_on_cells` for any rank's. Rings meet the cells round their first point at its home."""
    comm, directory = points.comm, points.directory
    lies = lie_on_cells(cells, dimensions, rings, own)
    rows = rows_within(rings, directory.copy_counts > 1)
    rows, homes = rows[~lies[rows]], directory.lowest_holders
    anchors, is_anchor = rings[1][rings[0][rows]], np.zeros(len(points.ids), np.int8)
    is_anchor[anchors] = 1
    uses = np.flatnonzero(take(directory.combine(is_anchor, "max"), cells[1]))
    near, ranks = distinct_pairs(cells[0].searchsorted(uses, "right") - 1, homes[cells[1][uses]])
    offer, question = Exchange(comm, ranks), Exchange(comm, homes[anchors])

    def sent(plan: Exchange, link: Csr, chosen: Array) -> Csr:
        offsets, nodes = take_rows(*link, chosen)
        return plan.forward_ragged(offsets, points.ids[nodes])

    theirs, asked = sent(offer, cells, near), sent(question, rings, rows)
    nodes, corners = np.split(dense_ranks(np.r_[theirs[1], asked[1]])[1], [len(theirs[1])])
    answers = lie_on_cells(
        (theirs[0], nodes),
        offer.forward(dimensions[near]),
        (asked[0], corners),
        question.forward(own[rows]),
    )
    lies[rows] = question.reverse(answers)
    return lies
