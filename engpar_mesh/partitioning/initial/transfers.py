"""Move load in bulk on a small level: plan transfers between parts, then grow them as regions."""

from graphlib import TopologicalSorter
from heapq import heappop, heappush

import numpy as np

from engpar_mesh.kernels.compiling import i64, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.kernels.types import F64, I32, I64, Bool
from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.hypergraph.columns import sum_by_label, sums_by_key
from engpar_mesh.partitioning.hypergraph.edges import Arcs
from engpar_mesh.partitioning.hypergraph.level import Level

Transfer = tuple[int, int, float]
_NEGLIGIBLE = 1e-6
#: What a narrow border adds to the cost of crossing, since load makes a long finger through it.
_NARROW_BORDER_COST = 0.2
#: A transfer within this share of its amount is complete, and looks for no lighter vertex.
_SHORTFALL = 0.1
#: What moving costs counts so many times what the move cuts, which the next moves mostly mend.
_LASTING = 10.0


def transfer_load(
    graph: Level,
    parts: Array,
    weights: Array,
    movable: Array,
    bounds: tuple[Array, Array],
    leap_cost: float,
    migration_weight: float,
) -> None:
    """Bring each part's weight within its bounds, in every column, by relabelling in place.

    Load costs 1 for each border that it crosses, and `leap_cost` to go straight to any part, where
    it forms a piece of its own. Vertices are sorted by their heaviest column and each sort moves
    on its own, so two parts can trade what each has too much of.
    """
    nparts, n_columns = bounds[0].shape
    units = np.maximum(weights.sum(axis=0), 1e-300) / nparts
    weights = weights / units
    loads, masses = sum_by_label(parts, weights, nparts), weights.sum(axis=1)
    heaviest = np.where(movable, weights.argmax(axis=1), -1)
    sorts = [chosen for column in range(n_columns) if masses[chosen := heaviest == column].any()]
    if not sorts:
        return
    arcs = graph.arcs._replace(weights=graph.arcs.weights * graph.kinds.in_volume[graph.arcs.kinds])
    borders = [_borders(arcs, parts, chosen, nparts) for chosen in sorts]
    stocks = np.array([np.bincount(parts, masses * chosen, nparts) for chosen in sorts])
    makeups = np.array([weights[chosen].sum(axis=0) / masses[chosen].sum() for chosen in sorts])
    plan = _plan(borders, stocks, makeups, [bound / units - loads for bound in bounds], leap_cost)
    # What moving a vertex costs beyond the same weight of the cheapest vertices.
    sizes, is_load = graph.vertices.sizes, movable & (masses > 0)
    surcharges = migration_weight * (sizes - masses * (sizes[is_load] / masses[is_load]).min())
    heap, keys = new_heap(len(parts) + len(arcs.heads)), np.empty(len(parts))
    for chosen, transfers in zip(sorts, plan, strict=False):
        for source, target, amount in transfers:
            held = np.flatnonzero(chosen & (parts == source))
            _grow(
                arcs.stored(), parts, masses, surcharges, chosen, held, target, amount, heap, keys
            )


def _borders(arcs: Arcs, parts: Array, chosen: Array, nparts: int) -> tuple[Array, Array, Array]:
    """The borders that the chosen vertices can cross: from, to and the cost."""
    rows = row_of_entries(arcs.offsets)
    first, second = parts[rows], parts[arcs.heads]
    cut = (first != second) & (arcs.weights > 0) & chosen[rows]
    keys, lengths = sums_by_key(first[cut] * nparts + second[cut], arcs.weights[cut])
    narrowness = np.exp(-lengths / lengths.mean()) if len(keys) else lengths
    return keys // nparts, keys % nparts, 1 + _NARROW_BORDER_COST * narrowness


def _plan(
    borders: list[tuple[Array, Array, Array]],
    stocks: Array,
    makeups: Array,
    bounds: list[Array],
    leap_cost: float,
) -> list[list[Transfer]]:
    """Each sort's cheapest transfers, from a linear program; none if the bounds cannot be met.

    `stocks` has what each part holds of each sort, and `makeups` what a unit of that weighs. Leaps
    pass through a hub, so that there are no variables for all pairs of parts.
    """
    from scipy import sparse
    from scipy.optimize import LinearConstraint, milp

    nparts, eye = stocks.shape[1], sparse.eye_array(stocks.shape[1], format="csc")
    gains = sparse.block_diag(
        [sparse.hstack([eye[:, to] - eye[:, source], eye, -eye]) for source, to, _ in borders]
    )
    to_totals = sparse.kron(sparse.eye_array(len(stocks)), np.ones((1, nparts)))
    constraints = [
        LinearConstraint(gains, -stocks.ravel()),
        LinearConstraint(
            sparse.kron(makeups.T, eye) @ gains, bounds[0].T.ravel(), bounds[1].T.ravel()
        ),
        LinearConstraint(to_totals @ gains, 0, 0),
    ]
    costs = [np.r_[each, np.full(2 * nparts, leap_cost / 2)] for *_, each in borders]
    amounts, plan = milp(np.concatenate(costs), constraints=constraints).x, list[list[Transfer]]()
    if amounts is None:
        return plan
    for sources, targets, _ in borders:
        across, arrivals, departures, amounts = np.split(
            amounts, len(sources) + np.arange(3) * nparts
        )
        used = np.flatnonzero(across > _NEGLIGIBLE)
        transfers = zip(
            *(column[used].tolist() for column in (sources, targets, across)), strict=True
        )
        plan.append(_pair_leaps(arrivals - departures) + _upstream_first(list(transfers)))
    return plan


def _pair_leaps(arrivals: Array) -> list[Transfer]:
    """Largest with largest, for few pieces."""
    senders, receivers = (
        sorted((-amount, part) for part, amount in enumerate(side.tolist()) if amount > _NEGLIGIBLE)
        for side in (-arrivals, arrivals)
    )
    transfers: list[Transfer] = []
    while senders and receivers:
        (sent, source), (received, target) = heappop(senders), heappop(receivers)
        transfers.append((source, target, -max(sent, received)))
        if sent < received - _NEGLIGIBLE:
            heappush(senders, (sent - received, source))
        elif received < sent - _NEGLIGIBLE:
            heappush(receivers, (received - sent, target))
    return transfers


def _upstream_first(transfers: list[Transfer]) -> list[Transfer]:
    """A part receives before it sends. Cheapest transfers have no cycle."""
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for source, target, _ in transfers:
        sorter.add(target, source)
    turn = {part: place for place, part in enumerate(sorter.static_order())}
    return sorted(transfers, key=lambda each: (turn[each[0]], -each[2]))


@kernel
def _grow(
    graph: Arcs,
    parts: I32,
    weights: F64,
    surcharges: F64,
    movable: Bool,
    members: I64,
    target: int,
    amount: float,
    heap: Heap,
    keys: F64,
) -> None:
    """Grow `target` by that much, into the members that cost least."""
    if len(members) == 0:
        return
    source, size = parts[members[0]], i64(0)
    n_left, wanted = len(members), amount
    begin, end = 0, len(members)
    while True:
        # Rate all members at first, then the neighbours of each vertex that moves.
        for place in range(begin, end):
            vertex = members[place] if n_left == len(members) else graph.heads[place]
            if parts[vertex] != source or not movable[vertex]:
                continue
            towards = behind = total = 0.0
            for entry in range(graph.offsets[vertex], graph.offsets[vertex + 1]):
                part, edge_weight = parts[graph.heads[entry]], graph.weights[entry]
                towards += edge_weight * (part == target)
                behind += edge_weight * (part == source)
                total += edge_weight
            gain = towards - behind - min(_LASTING * surcharges[vertex], 2.5 * total)
            keys[vertex] = gain / (total + 1e-300) + 2 * (towards > 0)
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
        elif is_current and amount < _SHORTFALL * wanted:
            return
