"""Renumber a rank's vertices and edges breadth first.

Mesh generators number almost at random, which makes each step to a neighbour a cache miss. One pass
that knows what it will read next, and so can prefetch, spares all the later ones.
"""

import numpy as np

from engpar_mesh.kernels.compiling import i64, kernel, prefetch, u32
from engpar_mesh.kernels.types import I32, U32, Bool
from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence, room_for
from engpar_mesh.partitioning.hypergraph.level import Level, Vertices

_AHEAD = 16


def reorder(level: Level) -> tuple[Level, Array]:
    """The same level without repeated pins, and each owned vertex's new number. Collective."""
    numbers, order, edges = breadth_first(level)
    rows = level.halo.extend(numbers)[level.n_owned :]
    vertices = Vertices(*(take(column, order) for column in level.vertices))
    owners = level.ghost_owners
    return Level.linked(level.comm, owners, rows, vertices, edges, level.in_volume), numbers


def breadth_first(level: Level) -> tuple[Array, Array, Edges]:
    """Each owned vertex's new number, the vertex that has each number, and the edges in them."""
    edges, n_owned = level.edges, level.n_owned
    numbers = np.arange(level.n_local, dtype=np.int32)
    numbers[:n_owned] = -1
    order, room = np.empty(n_owned + 1, np.uint32), room_for(len(edges.weights), len(edges.pins))
    queue, is_queued = np.empty(len(edges.weights) + 1, np.uint32), np.zeros(len(edges.kinds), bool)
    seen = np.full(level.n_local, -1, np.int32)
    _search(edges.for_kernels(), level.incidence, numbers, order, queue, is_queued, seen, room)
    return numbers[:n_owned], order[:-1], room.first(len(edges.weights))


@kernel
def _search(
    edges: Edges,
    incidence: Incidence,
    numbers: I32,
    order: U32,
    queue: U32,
    is_queued: Bool,
    seen: I32,
    copy: Edges,
) -> None:
    """Number the vertices and copy the edges, one front of each in turn."""
    n_owned, n_edges = len(order) - 1, len(is_queued)
    n_numbered = n_expanded = n_queued = n_copied = next_seed = 0
    while n_expanded < n_owned or n_copied < n_edges:
        if n_expanded == n_owned:  # what is left is too long to follow, or has only ghosts
            for edge in range(n_edges):
                queue[n_queued] = edge
                n_queued += not is_queued[edge]
        elif n_expanded == n_numbered:
            while numbers[next_seed] >= 0:
                next_seed += 1
            numbers[next_seed], order[n_numbered] = n_numbered, next_seed
            n_numbered += 1
        for place in range(n_expanded, n_numbered):
            if place + _AHEAD < n_numbered:
                prefetch(incidence.offsets, order[place + _AHEAD])
                prefetch(incidence.edges, incidence.offsets[order[place + _AHEAD // 2]])
                prefetch(incidence.edges, incidence.offsets[order[place + _AHEAD // 2] + 1])
            for entry in range(
                incidence.offsets[order[place]], incidence.offsets[order[place] + 1]
            ):
                queue[u32(n_queued)] = edge = incidence.edges[entry]
                n_queued += not is_queued[edge]
                is_queued[edge] = True
        n_expanded = n_numbered
        for place in range(n_copied, n_queued):
            if place + 2 * _AHEAD < n_queued:
                prefetch(edges.offsets, queue[place + 2 * _AHEAD])
                prefetch(edges.pins, edges.offsets[queue[place + _AHEAD]])
                prefetch(edges.weights, queue[place + _AHEAD])
                prefetch(edges.kinds, queue[place + _AHEAD])
            edge, end = queue[place], i64(copy.offsets[place])
            for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                pin = edges.pins[entry]
                if numbers[pin] < 0:
                    numbers[pin], order[n_numbered] = n_numbered, pin
                    n_numbered += 1
                copy.pins[u32(end)] = number = u32(numbers[pin])
                end += seen[number] != place
                seen[number] = place
            copy.offsets[place + 1] = end
            copy.weights[place], copy.kinds[place] = edges.weights[edge], edges.kinds[edge]
        n_copied = n_queued
