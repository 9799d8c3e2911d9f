"""Moving one vertex: the gain cache follows, and the exact gain is booked."""

from engpar_mesh.kernels.compiling import i64, inlined, u32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.refinement.gains import (
    GainCache,
    Hypergraph,
    Penalty,
    overload_cost,
    slot_of,
)


@inlined
def move_vertex(
    edges: Edges, incidence: Incidence, cache: GainCache, vertex: int, target: int
) -> int:
    """Relabel a local vertex and update the cache; returns how many vertices are `activated`."""
    parts, adjacent, connections, pins = cache.parts, cache.adjacent, cache.connections, edges.pins
    source, n_activated = parts[vertex], 0
    cache.clock[0] += 1
    clock = cache.clock[0]
    for kind in range(connections.shape[2]):
        cache.changes[0, kind] = cache.changes[1, kind] = 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        begin, end = edges.offsets[edge], edges.offsets[edge + 1]
        if end - begin == 2:  # most edges of coarse levels: only the other pin matters
            begin = u32(begin + (pins[begin] == vertex))
            end = u32(begin + 1)
            left, met = i64(parts[pins[begin]] == source), i64(parts[pins[begin]] == target)
        else:
            left, met = -1, 0
            for entry in range(begin, end):
                left += parts[pins[entry]] == source
                met += parts[pins[entry]] == target
            if left > 1 and met > 1:
                continue
        weight, kind = edges.weights[edge], edges.kinds[edge]
        cache.changes[0, kind] += weight * (left == 0)
        cache.changes[1, kind] += weight * (met == 0)
        for entry in range(begin, end):
            pin = pins[entry]
            loses, gains = left == (parts[pin] == source), met == (parts[pin] == target)
            if pin == vertex or not (loses or gains):
                continue
            if cache.has_row[pin]:
                if loses:
                    connections[pin, slot_of(adjacent, connections, pin, source), kind] -= weight
                if gains:
                    connections[pin, slot_of(adjacent, connections, pin, target), kind] += weight
            if cache.noted[pin] != clock and ((loses and left == 1) or (gains and met == 0)):
                cache.noted[pin], cache.activated[n_activated] = clock, pin
                n_activated += 1
    parts[vertex] = target
    return n_activated


@inlined
def book_move(
    graph: Hypergraph, cache: GainCache, penalty: Penalty, vertex: int, old: int, new: int
) -> float:
    """Book the load of the move that `move_vertex` just made, and return its exact gain."""
    old_part, changes = graph.old_parts[vertex], cache.changes
    gain: float = graph.migration_weights[vertex] * ((new == old_part) - (old == old_part))
    for column in range(graph.weights.shape[1]):
        lost = added = graph.weights[vertex, column]
        if column < changes.shape[1]:
            lost += changes[0, column]
            added += changes[1, column]
            gain += graph.in_volume[column] * (changes[0, column] - changes[1, column])
        gain -= overload_cost(penalty.excess[old, column], penalty.coefficients[old, column], -lost)
        gain -= overload_cost(penalty.excess[new, column], penalty.coefficients[new, column], added)
        penalty.excess[old, column] -= lost
        penalty.excess[new, column] += added
    penalty.removable[old] -= 1
    penalty.removable[new] += 1
    if graph.nodes[old] != graph.nodes[new]:
        added = _added_node_volume(graph, cache.parts, vertex, graph.nodes[old], graph.nodes[new])
        cache.node_volume[0] += added
        gain -= graph.node_weight * added
    return gain


@inlined
def _added_node_volume(graph: Hypergraph, parts: Array, vertex: int, old: int, new: int) -> float:
    edges, incidence, added = graph.edges, graph.incidence, 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        left, met = 0, -1
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            left += graph.nodes[parts[edges.pins[entry]]] == old
            met += graph.nodes[parts[edges.pins[entry]]] == new
        weight = edges.weights[edge] * graph.in_volume[edges.kinds[edge]]
        added += weight * ((met == 0) - (left == 0))
    return added
