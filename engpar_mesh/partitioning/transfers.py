"""Move load in bulk on the coarsest level: plan flows between parts, then grow them as regions."""

from __future__ import annotations

from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.compiled import i64, kernel, u32
from engpar_mesh.partitioning.heap import Heap, new_heap, pop, push

Flow = tuple[int, int, float]
_NEGLIGIBLE = 1e-6


class _Graph(NamedTuple):
    offsets: Array
    neighbours: Array
    strengths: Array


def shift_load(
    graph: scipy.sparse.csr_array[Any],
    parts: Array,
    weights: Array,
    movable: Array,
    bounds: tuple[Array, Array],
    leap_cost: float,
) -> None:
    """Bring each part's weight within its bounds by relabelling, in place.

    Load costs 1 for each border that it crosses, and `leap_cost` to go straight to any part, where
    it forms a piece of its own.
    """
    nparts = len(bounds[0])
    loads = np.bincount(parts, weights, nparts)
    unit = loads.mean()
    least, most = ((bound - loads) / unit for bound in bounds)
    flows = _plan(_contacts(graph, parts, nparts), least, most, leap_cost)
    lists = _Graph(graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data)
    heap, keys = new_heap(len(parts) + graph.nnz), np.empty(len(parts))
    for source, target, amount in _upstream_first(flows):
        members = np.flatnonzero((parts == source) & movable)
        _grow(lists, parts, weights, movable, members, target, float(amount * unit), heap, keys)


def _contacts(
    graph: scipy.sparse.csr_array[Any], parts: Array, nparts: int
) -> scipy.sparse.coo_array[Any]:
    first, second = parts[row_of_entries(graph.indptr)], parts[graph.indices]
    cut = (first != second) & (graph.data > 0)
    pairs = (first[cut], second[cut])
    return scipy.sparse.csr_array((graph.data[cut], pairs), (nparts, nparts)).tocoo()


def _plan(
    contacts: scipy.sparse.coo_array[Any], least: Array, most: Array, leap_cost: float
) -> list[Flow]:
    """The cheapest flows that change each part's load by between `least` and `most`."""
    from scipy.optimize import linprog

    # Leaps pass through one extra node, so that there are no arcs between all pairs.
    hub, n_borders = len(least), contacts.nnz
    parts, hubs = np.arange(hub), np.full(hub, hub)
    tails = np.concatenate([contacts.row, parts, hubs])
    heads = np.concatenate([contacts.col, hubs, parts])
    narrowness = np.exp(-contacts.data / contacts.data.mean()) if n_borders else contacts.data
    costs = np.concatenate([1 + 0.2 * narrowness, np.full(2 * hub, leap_cost / 2), np.zeros(hub)])
    arcs, n_arcs = np.arange(len(tails)), len(tails)
    signs = np.repeat([1.0, -1.0, -1.0], [n_arcs, n_arcs, hub])
    entries = (np.concatenate([heads, tails, parts]), np.concatenate([arcs, arcs, n_arcs + parts]))
    limits = np.vstack([np.tile([0.0, np.inf], (n_arcs, 1)), np.column_stack([least, most])])
    conservation = scipy.sparse.csr_array((signs, entries))
    constraints: dict[str, Any] = {
        "A_eq": conservation,
        "b_eq": np.zeros(hub + 1),
        "bounds": limits,
    }
    solution = linprog(costs, **constraints).x
    if solution is None:
        return []
    used = np.flatnonzero(solution[:n_borders] > _NEGLIGIBLE)
    flows = list(zip(tails[used].tolist(), heads[used].tolist(), solution[used], strict=True))
    sent, received = solution[n_borders:n_arcs].reshape(2, hub)
    return flows + _pair_leaps(sent.copy(), received.copy())


def _pair_leaps(sent: Array, received: Array) -> list[Flow]:
    """Largest with largest, for few pieces."""
    flows: list[Flow] = []
    while True:
        source, target = int(sent.argmax()), int(received.argmax())
        amount = min(sent[source], received[target])
        if amount <= _NEGLIGIBLE:
            return flows
        flows.append((source, target, amount))
        sent[source] -= amount
        received[target] -= amount


def _upstream_first(flows: list[Flow]) -> list[Flow]:
    """A part receives before it sends. Cheapest flows have no cycle."""
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for source, target, _ in flows:
        sorter.add(target, source)
    turn = {part: place for place, part in enumerate(sorter.static_order())}
    return sorted(flows, key=lambda flow: (turn[flow[0]], -flow[2]))


@kernel
def _grow(
    graph: _Graph,
    parts: Array,
    weights: Array,
    movable: Array,
    members: Array,
    target: int,
    amount: float,
    heap: Heap,
    keys: Array,
) -> None:
    """Grow `target` by that much, into the members that lengthen the cut least."""
    if len(members) == 0:
        return
    source, size = parts[members[0]], i64(0)
    n_left, wanted = len(members), amount
    begin, end = 0, len(members)
    while True:
        # Rate all members at first, then the neighbours of each vertex that moves.
        for place in range(begin, end):
            vertex = members[place] if n_left == len(members) else graph.neighbours[place]
            if parts[vertex] != source or not movable[vertex]:
                continue
            towards = behind = total = 0.0
            for entry in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
                part, strength = parts[graph.neighbours[entry]], graph.strengths[entry]
                towards += strength * (part == target)
                behind += strength * (part == source)
                total += strength
            keys[vertex] = (towards - behind) / (total + 1e-300) + 2 * (towards > 0)
            size = push(heap, size, keys[vertex], u32(vertex))
        if size == 0 or n_left == 1 or amount <= 0:
            return
        vertex = i64(heap.vertices[0])
        is_current = parts[vertex] == source and heap.keys[0] == keys[vertex]
        size, begin, end = pop(heap, size), 0, 0
        if is_current and weights[vertex] <= 2 * amount:
            parts[vertex] = target
            amount -= weights[vertex]
            n_left -= 1
            begin, end = graph.offsets[vertex], graph.offsets[vertex + 1]
        elif is_current and amount < 0.1 * wanted:
            return
