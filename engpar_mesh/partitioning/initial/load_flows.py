"""Move load in bulk on the coarsest level: plan flows between parts, then grow them as regions."""

from __future__ import annotations

from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from engpar_mesh.kernels.compiling import i64, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.hypergraph.level import sum_by_label
from engpar_mesh.partitioning.initial import tuning

Flow = tuple[int, int, float]
_NEGLIGIBLE = 1e-6


class _Graph(NamedTuple):
    offsets: Array
    neighbours: Array
    edge_weights: Array


class _Network(NamedTuple):
    """The arcs for one sort of vertex: the borders, then into a hub, then out of it.

    Leaps pass through the hub, so that there are no arcs between all pairs.
    """

    tails: Array
    heads: Array
    costs: Array
    stocks: Array  #: per part, how much of the sort it has

    def gains(self) -> scipy.sparse.csr_array[Any]:
        """The parts and then the hub, by arcs: what a unit of flow adds to each."""
        count = len(self.costs)
        entries = (np.concatenate([self.heads, self.tails]), np.tile(np.arange(count), 2))
        return scipy.sparse.csr_array((np.repeat([1.0, -1.0], count), entries))

    def flows(self, amounts: Array) -> list[Flow]:
        """The flows from part to part, given an amount per arc."""
        n_borders = len(amounts) - 2 * len(self.stocks)
        used = np.flatnonzero(amounts[:n_borders] > _NEGLIGIBLE)
        across = zip(
            self.tails[used].tolist(), self.heads[used].tolist(), amounts[used], strict=True
        )
        sent, received = amounts[n_borders:].reshape(2, -1)
        return [*across, *_pair_leaps(sent.copy(), received.copy())]


def shift_load(
    graph: scipy.sparse.csr_array[Any],
    parts: Array,
    weights: Array,
    movable: Array,
    bounds: tuple[Array, Array],
    leap_cost: float,
) -> None:
    """Bring each part's weight within its bounds, in every column, by relabelling in place.

    Load costs 1 for each border that it crosses, and `leap_cost` to go straight to any part, where
    it forms a piece of its own. Vertices are sorted by their heaviest column and each sort flows
    on its own, so two parts can trade what each has too much of.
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
    networks = [_network(graph, parts, chosen, row_sums, nparts, leap_cost) for chosen in sorts]
    makeups = np.array([weights[chosen].sum(axis=0) / row_sums[chosen].sum() for chosen in sorts])
    lists = _Graph(graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data)
    heap, keys = new_heap(len(parts) + graph.nnz), np.empty(len(parts))
    for chosen, flows in zip(sorts, _plan(networks, makeups, least, most), strict=False):
        for source, target, amount in _upstream_first(flows):
            members = np.flatnonzero((parts == source) & chosen)
            _grow(lists, parts, row_sums, chosen, members, target, float(amount), heap, keys)


def _network(
    graph: scipy.sparse.csr_array[Any],
    parts: Array,
    chosen: Array,
    row_sums: Array,
    nparts: int,
    leap_cost: float,
) -> _Network:
    rows = row_of_entries(graph.indptr)
    first, second = parts[rows], parts[graph.indices]
    cut = (first != second) & (graph.data > 0) & chosen[rows]
    pairs = (first[cut], second[cut])
    borders = scipy.sparse.csr_array((graph.data[cut], pairs), (nparts, nparts)).tocoo()
    narrowness = np.exp(-borders.data / borders.data.mean()) if borders.nnz else borders.data
    everyone, hubs = np.arange(nparts), np.full(nparts, nparts)
    return _Network(
        tails=np.concatenate([borders.row, everyone, hubs]),
        heads=np.concatenate([borders.col, hubs, everyone]),
        costs=np.concatenate(
            [1 + tuning.NARROW_BORDER_COST * narrowness, np.full(2 * nparts, leap_cost / 2)]
        ),
        stocks=np.bincount(parts, row_sums * chosen, nparts),
    )


def _plan(networks: list[_Network], makeups: Array, least: Array, most: Array) -> list[list[Flow]]:
    """Per sort, the cheapest flows that change each part's loads by between `least` and `most`.

    `makeups` is sorts by columns: what one unit of the sort weighs.
    """
    from scipy.optimize import LinearConstraint, milp

    gains = [network.gains() for network in networks]
    stocks = np.concatenate([np.r_[network.stocks, 0.0] for network in networks])
    by_sort = scipy.sparse.block_diag(gains, format="csr")
    to_loads = scipy.sparse.kron(makeups.T, scipy.sparse.eye_array(len(least), len(least) + 1))
    limits = np.tile(np.r_[np.full(len(least), np.inf), 0.0], len(networks))
    constraints = [
        LinearConstraint(by_sort, -stocks, limits),
        LinearConstraint(to_loads @ by_sort, least.T.ravel(), most.T.ravel()),
    ]
    costs = [network.costs for network in networks]
    solution = milp(np.concatenate(costs), constraints=constraints).x
    if solution is None:
        return []
    amounts = np.split(solution, np.cumsum([len(some) for some in costs])[:-1])
    return [network.flows(some) for network, some in zip(networks, amounts, strict=True)]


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
