"""What moving one vertex would gain, kept up to date as vertices move.

A vertex's *connection* to a part is the weight of its edges that have another pin there. A move
gains the connection to the new part and loses the one to the old. Only vertices near a part
boundary get a row in the gain cache, and a row keeps the strongest few connections, so the cache
only guides: `moves.book_move` counts exactly.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined, u32
from engpar_mesh.kernels.types import F64, F64_2D, F64_3D, I32, I32_2D, I64, U32, Bool
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.refinement.tuning import SLOTS

_NOISE = 1e-9
_PADDING = 16


class Hypergraph(NamedTuple):
    """What stays the same while one level is refined."""

    edges: Edges
    incidence: Incidence
    weights: F64_2D  #: owned vertices by load columns; the edge kinds come first
    in_volume: F64  #: per kind, 1 if it counts in the volume, else 0
    old_parts: I32  #: per owned vertex, the part that it started in
    migration_weights: F64  #: per owned vertex, the cost of being out of its old part
    nodes: I32  #: per part
    node_weight: float  #: what a unit of volume between nodes costs besides


class GainCache(NamedTuple):
    """The labels, and the rows of connections that go with them."""

    parts: I32  #: per local vertex
    has_row: Bool  #: per local vertex
    adjacent: I32_2D  #: owned vertices by `SLOTS`: a part, or -1 after the last
    connections: F64_3D  #: the same by kinds, with one more slot for the weight of all edges
    noted: I64  #: per local vertex
    # The rest is scratch, which each thread needs its own of.
    clock: I64  #: stamps `seen` and `noted`
    seen: I64  #: per part
    activated: U32  #: the vertices that the last move made keener to move
    changes: F64_2D  #: per kind, what the last move took from one part and added to the other
    node_volume: F64  #: what the moves so far added to it


class Penalty(NamedTuple):
    """The cost of overload, by parts and columns. An excess x > 0 costs coefficient * x^2 / 2."""

    excess: F64_2D
    coefficients: F64_2D
    ceiling: F64_2D  #: no move may raise the excess above this
    removable: I64  #: per part, how many vertices it can lose and still have one

    def scaled(self, fractions: Array) -> "Penalty":
        """The penalty for one who has these fractions of the parts' room and overload."""
        each = fractions[:, None]
        return Penalty(
            each * self.excess, self.coefficients / each, each * self.ceiling, self.removable
        )


def new_gain_cache(parts: Array, n_owned: int, nparts: int, n_kinds: int) -> GainCache:
    """A table with no rows yet. Rows that are never used are never paged in."""
    return GainCache(
        parts,
        has_row=np.zeros(len(parts), bool),
        adjacent=np.empty((n_owned, SLOTS), np.int32),
        connections=np.empty((n_owned, SLOTS + 1, n_kinds)),
        noted=np.zeros(len(parts), np.int64),
        clock=np.zeros(1, np.int64),
        seen=np.zeros(nparts, np.int64),
        activated=np.empty(0, np.uint32),
        changes=np.zeros((2, n_kinds)),
        node_volume=np.zeros(1),
    )


def with_own_scratch(cache: GainCache, serial: int) -> GainCache:
    """The same table for another thread. Clocks with different serials never show the same time."""
    # Padding keeps the hottest words of two threads out of one cache line.
    hot = np.zeros(cache.changes.size + 2 * _PADDING + 2)[_PADDING:-_PADDING]
    clock = hot[:1].view(np.int64)
    clock[0] = serial << 36
    return cache._replace(
        clock=clock,
        seen=np.zeros(len(cache.seen) + 2 * _PADDING, np.int64)[_PADDING:-_PADDING],
        activated=np.empty(len(cache.parts) + 1, np.uint32),
        changes=hot[2:].reshape(cache.changes.shape),
        node_volume=hot[1:2],
    )


@inlined
def slot_of(adjacent: Array, connections: Array, row: int, part: int) -> int:
    """Where the row keeps its connection to the part; a new one may displace the weakest."""
    for slot in range(SLOTS):
        if adjacent[row, slot] == part:
            return slot
        if adjacent[row, slot] < 0:
            adjacent[row, slot] = part
            return slot
    weakest = 0
    for slot in range(1, SLOTS):
        if connections[row, slot, 0] < connections[row, weakest, 0]:
            weakest = slot
    adjacent[row, weakest] = part
    for kind in range(connections.shape[2]):
        connections[row, weakest, kind] = 0.0
    return weakest


@inlined
def ensure_row(edges: Edges, incidence: Incidence, cache: GainCache, vertex: int) -> None:
    """Give an owned vertex its row of connections, unless it has one."""
    if cache.has_row[vertex]:
        return
    adjacent, connections, seen = cache.adjacent, cache.connections, cache.seen
    row, clock = vertex, cache.clock[0]
    cache.has_row[vertex] = True
    for slot in range(SLOTS):
        adjacent[row, slot] = -1
    for kind in range(connections.shape[2]):
        for slot in range(SLOTS + 1):
            connections[row, slot, kind] = 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        weight, kind = edges.weights[edge], edges.kinds[edge]
        connections[row, SLOTS, kind] += weight
        clock += 1
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            part = cache.parts[edges.pins[entry]]
            if seen[part] != clock and edges.pins[entry] != vertex:
                seen[part] = clock
                connections[row, slot_of(adjacent, connections, row, part), kind] += weight
    cache.clock[0] = clock


@inlined
def overload_cost(excess: float, coefficients: float, change: float) -> float:
    after = excess + change if excess + change > 0.0 else 0.0
    before = excess if excess > 0.0 else 0.0
    return 0.5 * coefficients * (after - before) * (after + before)


@inlined
def _node_gain(graph: Hypergraph, cache: GainCache, vertex: int, old: int, new: int) -> float:
    """An estimate, in which an edge counts for each of a node's parts that it touches."""
    gain = 0.0
    for slot in range(SLOTS):
        if cache.adjacent[vertex, slot] < 0:
            break
        node = graph.nodes[u32(cache.adjacent[vertex, slot])]
        sign = (node == graph.nodes[new]) - (node == graph.nodes[old])
        for kind in range(len(graph.in_volume)):
            gain += sign * graph.in_volume[kind] * cache.connections[vertex, slot, kind]
    return gain


@inlined
def best_move(
    graph: Hypergraph, cache: GainCache, penalty: Penalty, vertex: int
) -> tuple[float, int]:
    """The gain of the vertex's best move and the part that it goes to, or -1 if it has none."""
    adjacent, connections = cache.adjacent, cache.connections
    row, source, n_kinds = vertex, cache.parts[vertex], connections.shape[2]
    own = slot_of(adjacent, connections, row, source)
    leaving = -graph.migration_weights[vertex] * (source == graph.old_parts[vertex])
    for column in range(graph.weights.shape[1]):
        lost = graph.weights[vertex, column]
        if column < n_kinds:
            lost += connections[row, SLOTS, column] - connections[row, own, column]
            leaving -= graph.in_volume[column] * connections[row, own, column]
        leaving -= overload_cost(
            penalty.excess[source, column], penalty.coefficients[source, column], -lost
        )
    best_gain, best_part = -np.inf, -1
    for slot in range(SLOTS if penalty.removable[source] > 0 else 0):
        if adjacent[row, slot] < 0:
            break
        if slot == own:
            continue
        part, touches = u32(adjacent[row, slot]), False
        gain = leaving + graph.migration_weights[vertex] * (part == graph.old_parts[vertex])
        for column in range(graph.weights.shape[1]):
            added, excess = graph.weights[vertex, column], penalty.excess[part, column]
            if column < n_kinds:
                connection = graph.in_volume[column] * connections[row, slot, column]
                added += connections[row, SLOTS, column] - connections[row, slot, column]
                touches |= connection > _NOISE * connections[row, SLOTS, column]
                gain += connection
            gain -= overload_cost(excess, penalty.coefficients[part, column], added)
            if added > 0.0 and excess + added > penalty.ceiling[part, column]:
                gain = -np.inf
        if graph.node_weight and graph.nodes[part] != graph.nodes[source]:
            gain += graph.node_weight * _node_gain(graph, cache, vertex, source, part)
        if touches and gain > best_gain:
            best_gain, best_part = gain, adjacent[row, slot]
    return best_gain, best_part
