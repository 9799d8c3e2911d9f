"""Move load in bulk on the coarsest level: plan flows between parts, then grow them as regions."""

from __future__ import annotations

from graphlib import TopologicalSorter
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from engpar_mesh.kernels.compiling import i64, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.kernels.types import F64, I32, I64, Bool
from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.hypergraph.level import sum_by_label
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.flow_plans import Network, members_of, plan_flows

Flow = tuple[int, int, float]
_NEGLIGIBLE = 1e-6
#: What a border between nodes costs to cross, in borders within a node.
_NODE_BORDER_COST = 10.0


class _Graph(NamedTuple):
    offsets: I32
    neighbours: I32
    edge_weights: F64


def shift_load(
    graph: scipy.sparse.csr_array[Any],
    parts: Array,
    weights: Array,
    movable: Array,
    bounds: tuple[Array, Array],
    leap_cost: float,
    node_size: int | None = None,
) -> None:
    """Bring each part's weight within its bounds, in every column, by relabelling in place.

    Load costs 1 for each border that it crosses, and `leap_cost` to go straight to any part, where
    it forms a piece of its own. Vertices are sorted by their heaviest column and each sort flows
    on its own, so two parts can trade what each has too much of. With a `node_size`, load stays
    on its node if it can, and leaps only where no border leads.
    """
    nparts, n_columns = bounds[0].shape
    units = np.maximum(weights.sum(axis=0), 1e-300) / nparts
    weights = weights / units
    loads, row_sums = sum_by_label(parts, weights, nparts), weights.sum(axis=1)
    least, most = (bound / units - loads for bound in bounds)
    heaviest = np.where(movable, weights.argmax(axis=1), -1)
    sorts = [chosen for column in range(n_columns) if row_sums[chosen := heaviest == column].any()]
    if not sorts:
        return
    arcs = [_arcs(graph, parts, chosen, nparts, node_size) for chosen in sorts]
    network = Network(
        np.repeat(np.arange(len(sorts)), [len(costs) for *_, costs in arcs]),
        np.concatenate([tails for tails, _, _ in arcs]),
        np.concatenate([heads for _, heads, _ in arcs]),
        np.concatenate([costs for _, _, costs in arcs]),
        np.column_stack([np.bincount(parts, row_sums * chosen, nparts) for chosen in sorts]),
        least,
        most,
        np.array([weights[chosen].sum(axis=0) / row_sums[chosen].sum() for chosen in sorts]),
        leap_cost if node_size is None else tuning.DIFFUSING * _NODE_BORDER_COST,
    )
    plan = plan_flows(network)
    lists = _Graph(graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data)
    heap, keys = new_heap(len(parts) + graph.nnz), np.empty(len(parts))
    for sort, chosen in enumerate(sorts):
        used = np.flatnonzero((plan.across > _NEGLIGIBLE) & (network.sorts == sort))
        across = _flows(network.tails[used], network.heads[used], plan.across[used])
        members = [some[chosen[some]] for some in members_of(parts, nparts)]
        for source, target, amount in _pair_leaps(plan.leaps[:, sort]) + _upstream_first(across):
            held = members[source]
            _grow(lists, parts, row_sums, chosen, held, target, amount, heap, keys)
            members[source] = held[parts[held] == source]
            members[target] = np.concatenate([members[target], held[parts[held] == target]])


def _arcs(
    graph: scipy.sparse.csr_array[Any],
    parts: Array,
    chosen: Array,
    nparts: int,
    node_size: int | None,
) -> tuple[Array, Array, Array]:
    """The borders that the chosen vertices can cross: from, to and the cost."""
    rows = row_of_entries(graph.indptr)
    first, second = parts[rows], parts[graph.indices]
    cut = (first != second) & (graph.data > 0) & chosen[rows]
    pairs = (first[cut], second[cut])
    borders = scipy.sparse.csr_array((graph.data[cut], pairs), (nparts, nparts)).tocoo()
    narrowness = np.exp(-borders.data / borders.data.mean()) if borders.nnz else borders.data
    costs = 1 + tuning.NARROW_BORDER_COST * narrowness
    if node_size is not None:
        costs[borders.row // node_size != borders.col // node_size] *= _NODE_BORDER_COST
    return borders.row, borders.col, costs


def _flows(sources: Array, targets: Array, amounts: Array) -> list[Flow]:
    return list(zip(sources.tolist(), targets.tolist(), amounts.tolist(), strict=True))


def _pair_leaps(arrivals: Array) -> list[Flow]:
    """Largest with largest, for few pieces."""
    senders, receivers = (
        sorted((-amount, part) for part, amount in enumerate(side.tolist()) if amount > _NEGLIGIBLE)
        for side in (-arrivals, arrivals)
    )
    flows: list[Flow] = []
    while senders and receivers:
        (sent, source), (received, target) = heappop(senders), heappop(receivers)
        flows.append((source, target, -max(sent, received)))
        if sent < received - _NEGLIGIBLE:
            heappush(senders, (sent - received, source))
        elif received < sent - _NEGLIGIBLE:
            heappush(receivers, (received - sent, target))
    return flows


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
    parts: I32,
    weights: F64,
    movable: Bool,
    members: I64,
    target: int,
    amount: float,
    heap: Heap,
    keys: F64,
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
                part, edge_weight = parts[graph.neighbours[entry]], graph.edge_weights[entry]
                towards += edge_weight * (part == target)
                behind += edge_weight * (part == source)
                total += edge_weight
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
        elif is_current and amount < tuning.FLOW_SHORTFALL * wanted:
            return
