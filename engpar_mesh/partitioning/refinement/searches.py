"""Localised Fiduccia-Mattheyses searches: many small ones, each grown from one boundary vertex.

A search makes the best move among the neighbours of its earlier moves, even at a loss, and then
takes back the moves after the best point. Its queue is ordered by estimates, which each move
adjusts. Only the head of the queue is counted exactly, so taking a move back reads no edge.

Teams of parts are searched at the same time, each for moves out of its own parts. An edge that
spans teams belongs to the one with the earliest turn, and a vertex moves only if its team has all
its edges. So no search depends on a label that another one changes.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.kernels.types import F32, F64_2D, F64_3D, I32_2D, I64, U8, U32, U32_2D, Bool
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.columns import row
from engpar_mesh.partitioning.hypergraph.edges import Topology
from engpar_mesh.partitioning.refinement.gains import (
    CEILING,
    COEFFICIENT,
    EXCESS,
    Connections,
    Costs,
    Penalty,
    added_node_volume,
    best_move,
    connect,
    degree,
    in_volume,
    load_in,
    new_connections,
    size_moved,
)

#: A vertex's status in a sweep. The low bits count its moves; the last locks it, to bound the time.
_MOVES, LOCKED, _IN_SEARCH, _NOTED, _RIM = 7, 8, 16, 32, 64
#: Seeds are taken best first, in so many grades to a gain of all a vertex's edges.
GRADES = 20
#: Overrated heads that the queue takes back before a move. Round a hub, each move spoils them all.
_MOST_REQUEUED = 16
#: A part stays connected if the vertices round a move meet within so many times their number.
_DETOUR = 12
#: A search ends when it has made so many moves, or changed so many estimates.
_MOST_MOVES, _MOST_CHANGES = 2048, 16384


class Labels(NamedTuple):
    """Per local vertex; see `PartitionedLevel`."""

    parts: U32
    on_boundary: Bool
    is_fresh: Bool
    gains: F32
    status: U8
    turns: U8  #: its team's, when the round began; stored once if there is one team


class Limits(NamedTuple):
    """How far a search goes."""

    fruitless_moves: int  #: past its best
    fruitless_edges: int  #: and the edges that it may look at meanwhile, which hubs soon use up
    max_loss: float  #: below its best, over its seed's edge weight
    seed_loss: float  #: that of its first move
    keeps_pieces: bool  #: whether it must leave each piece of a part connected


class Scratch(NamedTuple):
    """What one thread needs."""

    connections: Connections
    penalty: Penalty
    heap: Heap
    moves: U32_2D  #: per move of a search: the vertex, its old part, and the changes until then
    amounts: F64_2D  #: and the loads that it took and added; what it added to the three totals
    changed: U32  #: the vertices whose estimates the search has changed
    earlier: F32  #: and what these were
    queue: U32


def new_scratch(penalty: Penalty, n_kinds: int) -> Scratch:
    """Most of it is never paged in."""
    nparts, n_columns, _ = penalty.terms.shape
    return Scratch(
        new_connections(nparts, n_kinds),
        Penalty(*map(np.empty_like, penalty)),
        new_heap(_MOST_CHANGES),
        np.empty((_MOST_MOVES, 3), np.int32),
        np.empty((_MOST_MOVES, 2 * n_columns + 3)),
        np.empty(_MOST_CHANGES, np.int32),
        np.empty(_MOST_CHANGES, np.float32),
        np.empty(_MOST_CHANGES, np.int32),
    )


@kernel
def rate(
    topology: Topology,
    costs: Costs,
    labels: Labels,
    limits: Limits,
    penalty: Penalty,
    is_heavy: Bool,
    explores: bool,
    turns: U8,
    first: int,
    found: Connections,
    seeds: I32_2D,
) -> int:
    """List and count the vertices with a promising move, from the first one on.

    A seed's row has the vertex, its grade, its part, the part that it would go to, and its round:
    0 if it may move with the parts' `turns`, 1 if with their reverse, and otherwise 2.
    """
    (parts, on_boundary, is_fresh, gains, status, _), count = labels, 0
    for vertex in range(u32(first), u32(first + len(seeds))):
        if not on_boundary[vertex] | is_fresh[vertex]:
            continue
        on_boundary[vertex], is_new, home = True, is_fresh[vertex] and explores, parts[vertex]
        if status[vertex] or not (is_new or is_heavy[home]):
            continue
        n_parts, _ = connect(topology, parts, turns[:1], vertex, found)
        gain, part, gains[vertex] = best_move(
            topology, costs, penalty, parts, vertex, found, n_parts
        )
        rating = gain / (in_volume(topology, found, len(found.weights) - 1) + 1e-300)
        on_boundary[vertex], is_fresh[vertex] = n_parts > 1, is_fresh[vertex] and not explores
        if rating > 0.0 or (is_new and rating >= -limits.seed_loss):
            has_earlier = has_later = False
            for place in range(1, n_parts):
                has_earlier |= turns[found.parts[place]] < turns[home]
                has_later |= turns[found.parts[place]] > turns[home]
            seeds[count, 0], seeds[count, 1] = vertex, GRADES * (1.0 - min(max(rating, -1.0), 1.0))
            seeds[count, 2], seeds[count, 3], seeds[count, 4] = (
                home,
                part,
                has_earlier * (1 + has_later),
            )
            count += 1
    return count


@kernel
def look_up(table: U8, parts: U32, found: U8) -> None:
    """Each vertex's entry in a table by parts."""
    for vertex in range(len(found)):
        found[vertex] = table[parts[vertex]]


@inlined
def _is_own(labels: Labels, turn: int, vertex: int) -> bool:
    """Whether the vertex is this rank's, and this team's."""
    return vertex < len(labels.status) and labels.turns[row(labels.turns, vertex)] == turn


@inlined
def _change(labels: Labels, own: Scratch, vertex: int, n_changed: int) -> int:
    """Note a vertex's estimate, so that it can be put back."""
    own.changed[u32(n_changed)], own.earlier[u32(n_changed)] = vertex, labels.gains[vertex]
    return n_changed + 1


@inlined
def _attract(
    topology: Topology,
    labels: Labels,
    own: Scratch,
    turn: int,
    vertex: int,
    amount: float,
    n_changed: int,
) -> int:
    """Raise a neighbour's estimate. One that was inside its part had all its edges to lose."""
    (arcs, edges, incidence, counts), status = topology, labels.status
    if n_changed >= _MOST_CHANGES - _MOST_REQUEUED - 1:
        return n_changed
    if not _is_own(labels, turn, vertex):
        return _change(labels, own, vertex, n_changed)
    if not labels.on_boundary[vertex]:
        total = 0.0
        for arc in range(arcs.offsets[vertex], arcs.offsets[vertex + 1]):
            total += arcs.weights[row(arcs.weights, arc)] * counts[arcs.kinds[row(arcs.kinds, arc)]]
        if len(edges.pins):
            for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
                edge = incidence.edges[place]
                total += (
                    edges.weights[row(edges.weights, edge)]
                    * counts[edges.kinds[row(edges.kinds, edge)]]
                )
        labels.on_boundary[vertex], labels.gains[vertex] = True, -total
    if not status[vertex] & _NOTED:
        status[vertex] |= _NOTED
        n_changed = _change(labels, own, vertex, n_changed)
    labels.gains[vertex] += np.float32(amount)
    return n_changed


@inlined
def _attract_all(
    topology: Topology,
    labels: Labels,
    own: Scratch,
    turn: int,
    vertex: int,
    source: int,
    n_changed: int,
) -> int:
    """Raise the estimates of the neighbours that gain by following a vertex that has moved."""
    (arcs, edges, incidence, counts), parts = topology, labels.parts
    target = parts[vertex]
    for arc in range(arcs.offsets[vertex], arcs.offsets[vertex + 1]):
        part = parts[arcs.heads[arc]]
        if part != target:
            weight = arcs.weights[row(arcs.weights, arc)] * counts[arcs.kinds[row(arcs.kinds, arc)]]
            amount = weight * (1 + (part == source))
            n_changed = _attract(topology, labels, own, turn, arcs.heads[arc], amount, n_changed)
    if not len(edges.pins):
        return n_changed
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge, left, met = incidence.edges[place], 0, 0
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            left += parts[edges.pins[entry]] == source
            met += parts[edges.pins[entry]] == target
        if met > 1 and left != 1:
            continue
        weight = (
            edges.weights[row(edges.weights, edge)] * counts[edges.kinds[row(edges.kinds, edge)]]
        )
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            pin = edges.pins[entry]
            times = ((met == 1) & (pin != vertex)) + ((left == 1) & (parts[pin] == source))
            if times:
                n_changed = _attract(topology, labels, own, turn, pin, weight * times, n_changed)
    return n_changed


@inlined
def _book(own: Scratch, step: int, source: int, target: int, sign: int) -> None:
    """Add the loads of a move, or with a sign of -1 take them back."""
    terms, removable = own.penalty
    for column in range(terms.shape[1]):
        terms[source, column, EXCESS] -= sign * own.amounts[step, 3 + 2 * column]
        terms[target, column, EXCESS] += sign * own.amounts[step, 4 + 2 * column]
    removable[source] -= sign
    removable[target] += sign


@inlined
def _move(
    topology: Topology,
    costs: Costs,
    parts: Array,
    own: Scratch,
    step: int,
    vertex: int,
    target: int,
) -> None:
    found, amounts, source = own.connections, own.amounts, parts[vertex]
    amounts[step, 0] = in_volume(topology, found, source) - in_volume(topology, found, target)
    amounts[step, 1] = added_node_volume(topology, costs, parts, vertex, target)
    amounts[step, 2] = size_moved(costs, vertex, source, target)
    for column in range(costs.weights.shape[1]):
        amounts[step, 3 + 2 * column] = load_in(costs, found, vertex, source, column)
        amounts[step, 4 + 2 * column] = load_in(costs, found, vertex, target, column)
    _book(own, step, source, target, 1)
    parts[vertex] = target


@inlined
def _undo(labels: Labels, own: Scratch, first: int, end: int) -> None:
    for step in range(end - 1, first - 1, -1):
        vertex, source = own.moves[step, 0], own.moves[step, 1]
        _book(own, step, source, labels.parts[vertex], -1)
        labels.parts[vertex] = source
        labels.status[vertex] -= _IN_SEARCH


@inlined
def _keep(
    labels: Labels,
    own: Scratch,
    turn: int,
    n_gainful: int,
    n_kept: int,
    n_changed: int,
    totals: Array,
) -> None:
    """Count the moves that stay, and mark their surroundings. Put the other estimates back."""
    for step in range(n_kept):
        vertex = own.moves[step, 0]
        labels.status[vertex] -= _IN_SEARCH
        labels.is_fresh[vertex] |= step < n_gainful
        labels.gains[vertex] = own.amounts[step, 0]
        for index in range(3):
            totals[index] += own.amounts[step, index]
    gainful, kept = (
        (own.moves[n_gainful - 1, 2] if n_gainful else 0),
        (own.moves[n_kept - 1, 2] if n_kept else 0),
    )
    for place in range(n_changed - 1, -1, -1):
        vertex = own.changed[place]
        is_inside = _is_own(labels, turn, vertex)
        if place >= kept and is_inside:
            labels.gains[vertex] = own.earlier[place]
        elif place < gainful or (place < kept and not is_inside):
            labels.is_fresh[vertex] = True


@inlined
def _visit(
    labels: Labels, turn: int, part: int, vertex: int, mark: int, queue: Array, count: int
) -> int:
    if (
        labels.parts[vertex] == part
        and _is_own(labels, turn, vertex)
        and not labels.status[vertex] & mark
        and count < len(queue)
    ):
        labels.status[vertex] |= mark
        queue[u32(count)] = vertex
        return count + 1
    return count


@inlined
def _visit_round(
    topology: Topology,
    labels: Labels,
    turn: int,
    part: int,
    vertex: int,
    mark: int,
    queue: Array,
    count: int,
) -> int:
    """Mark and queue the neighbours in a part that lack the mark."""
    arcs, edges, incidence, _ = topology
    for arc in range(arcs.offsets[vertex], arcs.offsets[vertex + 1]):
        count = _visit(labels, turn, part, arcs.heads[arc], mark, queue, count)
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            count = _visit(labels, turn, part, edges.pins[entry], mark, queue, count)
    return count


@inlined
def _may_split(topology: Topology, labels: Labels, own: Scratch, turn: int, n_moved: int) -> bool:
    """Whether the vertices that these moves left behind fail to reach each other by short paths."""
    part, queue, n_rim = own.moves[0, 1], own.queue, i64(0)
    for step in range(n_moved):
        n_rim = _visit_round(topology, labels, turn, part, own.moves[step, 0], _RIM, queue, n_rim)
    count = _visit(labels, turn, part, queue[0], _NOTED, queue, n_rim) if n_rim else n_rim
    done, missing = n_rim, n_rim
    while missing and done < min(count, _DETOUR * n_rim):
        missing -= labels.status[queue[done]] & _RIM > 0
        count, done = (
            _visit_round(topology, labels, turn, part, queue[done], _NOTED, queue, count),
            done + 1,
        )
    for place in range(count):
        labels.status[queue[place]] &= 255 - _NOTED - _RIM
    return missing > 0


@inlined
def _search(
    topology: Topology,
    costs: Costs,
    labels: Labels,
    limits: Limits,
    own: Scratch,
    turn: int,
    seed: int,
    totals: Array,
) -> None:
    (parts, _, _, gains, status, turns), heap, found = labels, own.heap, own.connections
    size, home = push(heap, i64(0), gains[seed], seed), parts[seed]
    # What the last move gained besides volume is expected of the next, which mostly follows it.
    gain = best = scale = pull = 0.0
    n_moved = n_kept = n_gainful = n_changed = n_requeued = n_edges = i64(0)
    while size and n_edges < limits.fruitless_edges:
        vertex, key = heap.vertices[0], heap.keys[0]
        size = pop(heap, size)
        if n_moved and gain + key + max(pull, 0.0) < best - limits.max_loss * scale:
            break
        if key != gains[vertex] or status[vertex] & (LOCKED | _IN_SEARCH):
            continue
        if limits.keeps_pieces and parts[vertex] != home:
            continue
        n_parts, earliest = connect(topology, parts, turns, vertex, found)
        n_edges += degree(topology, vertex)
        if earliest < turn:
            continue
        expected, part, _ = best_move(topology, costs, own.penalty, parts, vertex, found, n_parts)
        if not n_moved:
            scale = in_volume(topology, found, len(found.weights) - 1)
        if part < 0 or gain + expected < best - limits.max_loss * scale:
            continue
        if size and np.float32(expected - pull) < heap.keys[0] and n_requeued < _MOST_REQUEUED:
            n_changed, n_requeued = _change(labels, own, vertex, n_changed), n_requeued + 1
            gains[vertex] = expected - pull
            size = push(heap, size, gains[vertex], vertex)
            continue
        source, n_before, n_requeued = parts[vertex], n_changed, 0
        _move(topology, costs, parts, own, n_moved, vertex, u32(part))
        gain, pull = gain + expected, expected + own.amounts[n_moved, 0]
        status[vertex] += _IN_SEARCH + 1
        n_changed = _attract_all(topology, labels, own, turn, vertex, source, n_changed)
        own.moves[n_moved, 0], own.moves[n_moved, 1], own.moves[n_moved, 2] = (
            vertex,
            source,
            n_changed,
        )
        n_moved += 1
        if gain > best + 1e-9 * scale:
            n_gainful, n_edges = n_moved, 0
        if gain >= best:
            best, n_kept = gain, n_moved
        least = best - limits.max_loss * scale - gain - max(pull, 0.0)
        for place in range(n_before, n_changed):
            other = own.changed[place]
            if _is_own(labels, turn, other):
                status[other] &= 255 - _NOTED
                if gains[other] >= least:
                    size = push(heap, size, gains[other], other)
        is_full = n_moved == _MOST_MOVES or n_changed >= _MOST_CHANGES - _MOST_REQUEUED - 1
        if n_moved - n_gainful >= limits.fruitless_moves or is_full:
            break
    _undo(labels, own, n_kept, n_moved)
    if limits.keeps_pieces and n_kept and _may_split(topology, labels, own, turn, n_kept):
        _undo(labels, own, i64(0), n_kept)
        best, n_kept, n_gainful = 0.0, 0, 0
    _keep(labels, own, turn, n_gainful, n_kept, n_changed, totals)
    totals[3] += best


@kernel
def search_teams(
    topology: Topology,
    costs: Costs,
    labels: Labels,
    limits: Limits,
    penalty: Penalty,
    seeds: U32,
    starts: I64,
    first_turn: int,
    fractions: F64_2D,
    own: Scratch,
    changes: F64_3D,
    totals: F64_2D,
) -> None:
    """Search from each team's seeds, within its fraction of each part's room.

    Per team, `changes` gets what each part gained in each load and in vertices, and `totals` what
    was added to the volume, to that between nodes and to the size moved, and last the gain.
    """
    terms, removable = own.penalty
    for index in range(len(fractions)):
        for part in range(len(terms)):
            # Teams gain and lose load alike, so their changes add up as random steps do.
            fraction, soft = fractions[index, part], np.sqrt(fractions[index, part])
            for column in range(terms.shape[1]):
                excess = penalty.terms[part, column, EXCESS]
                terms[part, column, EXCESS] = excess * soft
                terms[part, column, COEFFICIENT] = penalty.terms[part, column, COEFFICIENT] / soft
                terms[part, column, CEILING] = (
                    excess * soft + (penalty.terms[part, column, CEILING] - excess) * fraction
                )
                changes[index, part, column] = -terms[part, column, EXCESS]
            removable[part] = i64(penalty.removable[part] * fraction)
            changes[index, part, terms.shape[1]] = -removable[part]
        for seed in seeds[starts[index] : starts[index + 1]]:
            turn = first_turn + index
            if _is_own(labels, turn, seed) and not labels.status[seed] & (_MOVES | LOCKED):
                _search(topology, costs, labels, limits, own, turn, seed, totals[index])
        for part in range(len(terms)):
            for column in range(terms.shape[1]):
                changes[index, part, column] += terms[part, column, EXCESS]
            changes[index, part, terms.shape[1]] += removable[part]
