"""What moving one vertex would gain, kept up to date as vertices move.

A vertex's *connection* to a part is the weight of its edges that have another pin there. A move
gains the connection to the new part and loses the one to the old. Only vertices near a part
boundary get a row in the gain cache, and a row keeps the strongest few connections, so the cache
only guides: `book_move` counts exactly.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined, u32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.refinement.tuning import SLOTS

NO_ROW = -1
_NOISE = 1e-9


class Hypergraph(NamedTuple):
    """What stays the same while one level is refined."""

    edges: Edges
    incidence: Incidence
    weights: Array  #: owned vertices by load columns; the edge kinds come first
    in_volume: Array  #: per kind, 1 if it counts in the volume, else 0
    old_parts: Array  #: per owned vertex, the part that it started in
    migration_weights: Array  #: per owned vertex, the cost of being out of its old part


class GainCache(NamedTuple):
    """The labels, and the rows of connections that go with them."""

    parts: Array  #: per local vertex
    rows: Array  #: per local vertex
    adjacent: Array  #: rows by `SLOTS`: a part, or -1 after the last
    connections: Array  #: rows by `SLOTS` + 1 by kinds; the last has the weight of all edges
    counters: Array  #: rows in use, and a clock that stamps `seen` and `noted`
    seen: Array  #: per part
    noted: Array  #: per local vertex
    activated: Array  #: the vertices that the last move made keener to move
    changes: Array  #: per kind, what the last move took from one part and added to the other


class Penalty(NamedTuple):
    """The cost of overload, by parts and columns. An excess x > 0 costs coefficient * x^2 / 2."""

    excess: Array
    coefficients: Array
    ceiling: Array  #: no move may raise the excess above this
    removable: Array  #: per part, how many vertices it can lose and still have one


def new_gain_cache(parts: Array, n_owned: int, nparts: int, n_kinds: int) -> GainCache:
    """A table with no rows yet. Rows that are never used are never paged in."""
    return GainCache(
        parts,
        rows=np.full(len(parts), NO_ROW, np.int32),
        adjacent=np.empty((n_owned, SLOTS), np.int32),
        connections=np.empty((n_owned, SLOTS + 1, n_kinds)),
        counters=np.zeros(2, np.int64),
        seen=np.zeros(nparts, np.int64),
        noted=np.zeros(len(parts), np.int64),
        activated=np.empty(len(parts) + 1, np.uint32),
        changes=np.zeros((2, n_kinds)),
    )


@inlined
def _slot(adjacent: Array, connections: Array, row: int, part: int) -> int:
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
    if cache.rows[vertex] != NO_ROW:
        return
    adjacent, connections, seen = cache.adjacent, cache.connections, cache.seen
    row, clock = u32(cache.counters[0]), cache.counters[1]
    cache.rows[vertex] = row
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
                connections[row, _slot(adjacent, connections, row, part), kind] += weight
    cache.counters[0], cache.counters[1] = row + 1, clock


@inlined
def _cost(excess: float, coefficients: float, change: float) -> float:
    after = excess + change if excess + change > 0.0 else 0.0
    before = excess if excess > 0.0 else 0.0
    return 0.5 * coefficients * (after - before) * (after + before)


@inlined
def best_move(
    graph: Hypergraph, cache: GainCache, penalty: Penalty, vertex: int
) -> tuple[float, int]:
    """The gain of the vertex's best move and the part that it goes to, or -1 if it has none."""
    adjacent, connections = cache.adjacent, cache.connections
    row, source, n_kinds = u32(cache.rows[vertex]), cache.parts[vertex], connections.shape[2]
    own = _slot(adjacent, connections, row, source)
    leaving = -graph.migration_weights[vertex] * (source == graph.old_parts[vertex])
    for column in range(graph.weights.shape[1]):
        lost = graph.weights[vertex, column]
        if column < n_kinds:
            lost += connections[row, SLOTS, column] - connections[row, own, column]
            leaving -= graph.in_volume[column] * connections[row, own, column]
        leaving -= _cost(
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
            gain -= _cost(excess, penalty.coefficients[part, column], added)
            if added > 0.0 and excess + added > penalty.ceiling[part, column]:
                gain = -np.inf
        if touches and gain > best_gain:
            best_gain, best_part = gain, adjacent[row, slot]
    return best_gain, best_part


@inlined
def move_vertex(
    edges: Edges, incidence: Incidence, cache: GainCache, vertex: int, target: int
) -> int:
    """Relabel a local vertex and update the cache; returns how many vertices are `activated`."""
    parts, adjacent, connections, pins = cache.parts, cache.adjacent, cache.connections, edges.pins
    source, n_activated = parts[vertex], 0
    cache.counters[1] += 1
    clock = cache.counters[1]
    for kind in range(connections.shape[2]):
        cache.changes[0, kind] = cache.changes[1, kind] = 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        left, met = -1, 0
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            left += parts[pins[entry]] == source
            met += parts[pins[entry]] == target
        if left > 1 and met > 1:
            continue
        weight, kind = edges.weights[edge], edges.kinds[edge]
        cache.changes[0, kind] += weight * (left == 0)
        cache.changes[1, kind] += weight * (met == 0)
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            pin = pins[entry]
            loses, gains = left == (parts[pin] == source), met == (parts[pin] == target)
            if pin == vertex or not (loses or gains):
                continue
            if cache.rows[pin] != NO_ROW:
                row = u32(cache.rows[pin])
                if loses:
                    connections[row, _slot(adjacent, connections, row, source), kind] -= weight
                if gains:
                    connections[row, _slot(adjacent, connections, row, target), kind] += weight
            if cache.noted[pin] != clock and ((loses and left == 1) or (gains and met == 0)):
                cache.noted[pin], cache.activated[n_activated] = clock, pin
                n_activated += 1
    parts[vertex] = target
    return n_activated


@inlined
def book_move(
    graph: Hypergraph, changes: Array, penalty: Penalty, vertex: int, old: int, new: int
) -> float:
    """Book the load of the move that `move_vertex` just made, and return its exact gain."""
    old_part = graph.old_parts[vertex]
    gain: float = graph.migration_weights[vertex] * ((new == old_part) - (old == old_part))
    for column in range(graph.weights.shape[1]):
        lost = added = graph.weights[vertex, column]
        if column < changes.shape[1]:
            lost += changes[0, column]
            added += changes[1, column]
            gain += graph.in_volume[column] * (changes[0, column] - changes[1, column])
        gain -= _cost(penalty.excess[old, column], penalty.coefficients[old, column], -lost)
        gain -= _cost(penalty.excess[new, column], penalty.coefficients[new, column], added)
        penalty.excess[old, column] -= lost
        penalty.excess[new, column] += added
    penalty.removable[old] -= 1
    penalty.removable[new] += 1
    return gain
