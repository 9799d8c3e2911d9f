"""What moving one vertex would gain, kept up to date as vertices move.

A vertex's *link* to a part is the weight of its edges that have another pin there. A move gains the
link to the new part and loses the link to the old one. Only vertices near a part boundary get a row
of links, and a row keeps the strongest few, so links only guide: `move` counts exactly.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined, u32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence

SLOTS = 8
NO_ROW = -1
_NOISE = 1e-9


class Mesh(NamedTuple):
    """What stays the same while one level is refined."""

    edges: Edges
    incidence: Incidence
    weights: Array  #: owned vertices by load columns; the edge kinds come first
    in_volume: Array  #: per kind, 1 if it counts in the volume, else 0
    homes: Array  #: per owned vertex, the part that it started in
    tolls: Array  #: per owned vertex, the cost of being away from home


class Links(NamedTuple):
    """The labels, and the rows of links that go with them."""

    parts: Array  #: per local vertex
    rows: Array  #: per local vertex
    slots: Array  #: rows by `SLOTS`: a part, or -1 after the last
    strengths: Array  #: rows by `SLOTS` + 1 by kinds; the last holds the weight of all the edges
    counters: Array  #: rows in use, and a clock that stamps `seen` and `noted`
    seen: Array  #: per part
    noted: Array  #: per local vertex
    tempted: Array  #: the vertices that the last move made keener to move
    changes: Array  #: per kind, what the last move took from one part and added to the other


class Market(NamedTuple):
    """What load costs: parts by load columns. An excess x > 0 costs stiffness * x^2 / 2."""

    excess: Array
    stiffness: Array
    ceiling: Array  #: no move may raise the excess above this
    spare: Array  #: per part, how many vertices it can lose and still have one


def new_links(parts: Array, n_owned: int, nparts: int, n_kinds: int) -> Links:
    """A table with no rows yet. Rows that are never used are never paged in."""
    return Links(
        parts,
        rows=np.full(len(parts), NO_ROW, np.int32),
        slots=np.empty((n_owned, SLOTS), np.int32),
        strengths=np.empty((n_owned, SLOTS + 1, n_kinds)),
        counters=np.zeros(2, np.int64),
        seen=np.zeros(nparts, np.int64),
        noted=np.zeros(len(parts), np.int64),
        tempted=np.empty(len(parts) + 1, np.uint32),
        changes=np.zeros((2, n_kinds)),
    )


@inlined
def _slot(slots: Array, strengths: Array, row: int, part: int) -> int:
    """Where the row keeps its link to the part; a new link displaces the weakest if it must."""
    for slot in range(SLOTS):
        if slots[row, slot] == part:
            return slot
        if slots[row, slot] < 0:
            slots[row, slot] = part
            return slot
    weakest = 0
    for slot in range(1, SLOTS):
        if strengths[row, slot, 0] < strengths[row, weakest, 0]:
            weakest = slot
    slots[row, weakest] = part
    for kind in range(strengths.shape[2]):
        strengths[row, weakest, kind] = 0.0
    return weakest


@inlined
def ensure_row(edges: Edges, incidence: Incidence, links: Links, vertex: int) -> None:
    """Give an owned vertex its row of links, unless it has one."""
    if links.rows[vertex] != NO_ROW:
        return
    slots, strengths, seen = links.slots, links.strengths, links.seen
    row, clock = u32(links.counters[0]), links.counters[1]
    links.rows[vertex] = row
    for slot in range(SLOTS):
        slots[row, slot] = -1
    for kind in range(strengths.shape[2]):
        for slot in range(SLOTS + 1):
            strengths[row, slot, kind] = 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        weight, kind = edges.weights[edge], edges.kinds[edge]
        strengths[row, SLOTS, kind] += weight
        clock += 1
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            part = links.parts[edges.pins[entry]]
            if seen[part] != clock and edges.pins[entry] != vertex:
                seen[part] = clock
                strengths[row, _slot(slots, strengths, row, part), kind] += weight
    links.counters[0], links.counters[1] = row + 1, clock


@inlined
def _cost(excess: float, stiffness: float, change: float) -> float:
    after = excess + change if excess + change > 0.0 else 0.0
    before = excess if excess > 0.0 else 0.0
    return 0.5 * stiffness * (after - before) * (after + before)


@inlined
def best_move(mesh: Mesh, links: Links, market: Market, vertex: int) -> tuple[float, int]:
    """The gain of the vertex's best move and the part that it goes to, or -1 if it has none."""
    slots, strengths = links.slots, links.strengths
    row, source, n_kinds = u32(links.rows[vertex]), links.parts[vertex], strengths.shape[2]
    own = _slot(slots, strengths, row, source)
    leaving = -mesh.tolls[vertex] * (source == mesh.homes[vertex])
    for column in range(mesh.weights.shape[1]):
        lost = mesh.weights[vertex, column]
        if column < n_kinds:
            lost += strengths[row, SLOTS, column] - strengths[row, own, column]
            leaving -= mesh.in_volume[column] * strengths[row, own, column]
        leaving -= _cost(market.excess[source, column], market.stiffness[source, column], -lost)
    best_gain, best_part = -np.inf, -1
    for slot in range(SLOTS if market.spare[source] > 0 else 0):
        if slots[row, slot] < 0:
            break
        if slot == own:
            continue
        part, touches = u32(slots[row, slot]), False
        gain = leaving + mesh.tolls[vertex] * (part == mesh.homes[vertex])
        for column in range(mesh.weights.shape[1]):
            added, excess = mesh.weights[vertex, column], market.excess[part, column]
            if column < n_kinds:
                link = mesh.in_volume[column] * strengths[row, slot, column]
                added += strengths[row, SLOTS, column] - strengths[row, slot, column]
                touches |= link > _NOISE * strengths[row, SLOTS, column]
                gain += link
            gain -= _cost(excess, market.stiffness[part, column], added)
            if added > 0.0 and excess + added > market.ceiling[part, column]:
                gain = -np.inf
        if touches and gain > best_gain:
            best_gain, best_part = gain, slots[row, slot]
    return best_gain, best_part


@inlined
def relink(edges: Edges, incidence: Incidence, links: Links, vertex: int, target: int) -> int:
    """Relabel a local vertex and mend the links; returns how many vertices are `tempted`."""
    parts, slots, strengths, pins = links.parts, links.slots, links.strengths, edges.pins
    source, n_tempted = parts[vertex], 0
    links.counters[1] += 1
    clock = links.counters[1]
    for kind in range(strengths.shape[2]):
        links.changes[0, kind] = links.changes[1, kind] = 0.0
    for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
        edge = incidence.edges[place]
        left, met = -1, 0
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            left += parts[pins[entry]] == source
            met += parts[pins[entry]] == target
        if left > 1 and met > 1:
            continue
        weight, kind = edges.weights[edge], edges.kinds[edge]
        links.changes[0, kind] += weight * (left == 0)
        links.changes[1, kind] += weight * (met == 0)
        for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
            pin = pins[entry]
            loses, gains = left == (parts[pin] == source), met == (parts[pin] == target)
            if pin == vertex or not (loses or gains):
                continue
            if links.rows[pin] != NO_ROW:
                row = u32(links.rows[pin])
                if loses:
                    strengths[row, _slot(slots, strengths, row, source), kind] -= weight
                if gains:
                    strengths[row, _slot(slots, strengths, row, target), kind] += weight
            if links.noted[pin] != clock and ((loses and left == 1) or (gains and met == 0)):
                links.noted[pin], links.tempted[n_tempted] = clock, pin
                n_tempted += 1
    parts[vertex] = target
    return n_tempted


@inlined
def charge(mesh: Mesh, changes: Array, market: Market, vertex: int, old: int, new: int) -> float:
    """Book the load of the move that `relink` just made, and return its exact gain."""
    home = mesh.homes[vertex]
    gain: float = mesh.tolls[vertex] * ((new == home) - (old == home))
    for column in range(mesh.weights.shape[1]):
        lost = added = mesh.weights[vertex, column]
        if column < changes.shape[1]:
            lost += changes[0, column]
            added += changes[1, column]
            gain += mesh.in_volume[column] * (changes[0, column] - changes[1, column])
        gain -= _cost(market.excess[old, column], market.stiffness[old, column], -lost)
        gain -= _cost(market.excess[new, column], market.stiffness[new, column], added)
        market.excess[old, column] -= lost
        market.excess[new, column] += added
    market.spare[old] -= 1
    market.spare[new] += 1
    return gain
