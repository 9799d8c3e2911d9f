"""Edges as the kernels take them: hyperedges as lists of pins, and two-pin edges as arcs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import kernel
from engpar_mesh.kernels.threads import even_runs, parallel_map, slices
from engpar_mesh.kernels.types import F64, F64_2D, I32, U16, U32, U32_2D, Bool
from engpar_mesh.parallel.arrays import Array, offsets_of, row_of_entries, take_rows
from engpar_mesh.partitioning.hypergraph.columns import (
    constant,
    is_constant,
    joined,
    picked,
    row,
    stored,
)

#: Moving a pin costs as much as its edge is long, and one pin hardly ever uncuts a longer edge.
LONGEST_FOLLOWED = 1000
#: Sums are taken over runs of so many rows, whatever the threads, so that they round alike.
ROWS_PER_SUM = 65_536
#: Each thread that transposes needs a count per vertex.
_MOST_COUNTERS = 8


class Edges(NamedTuple):
    """CSR rows of local vertices. An edge's kind is the column of the loads that it counts in."""

    offsets: U32
    pins: U32
    weights: F64
    kinds: U16

    def select(self, rows: Array) -> Edges:
        """Some of the edges."""
        offsets, pins = take_rows(self.offsets, self.pins, rows)
        return Edges(offsets, pins, picked(self.weights, rows), picked(self.kinds, rows))

    def stored(self) -> Edges:
        return Edges(self.offsets, self.pins, stored(self.weights), stored(self.kinds))


class Arcs(NamedTuple):
    """Two-pin edges, as a CSR row of neighbours for each owned vertex."""

    offsets: U32
    heads: U32
    weights: F64
    kinds: U16

    def as_edges(self, chosen: Array | None = None) -> Edges:
        """The edges of these arcs, or each edge once."""
        if chosen is None:
            tails = row_of_entries(self.offsets)
            tails = tails[chosen := np.flatnonzero(self.heads > tails)]
        else:
            tails = np.searchsorted(self.offsets, chosen.astype(np.int32), side="right") - 1
        columns = picked(self.weights, chosen), picked(self.kinds, chosen)
        return pairs(tails, self.heads[chosen], *columns)

    def stored(self) -> Arcs:
        return Arcs(self.offsets, self.heads, stored(self.weights), stored(self.kinds))


class Incidence(NamedTuple):
    """The edges of each local vertex, without those longer than `LONGEST_FOLLOWED`."""

    offsets: U32
    edges: U32


class Topology(NamedTuple):
    """All that a kernel needs to walk a level."""

    arcs: Arcs
    edges: Edges
    incidence: Incidence
    in_volume: F64  #: per kind, 1 if it counts in the volume, else 0


class EdgeMeasures(NamedTuple):
    """One rank's share of the edge measures."""

    loads: Array  #: parts by kinds
    volumes: Array  #: per kind
    cut: Array  #: the edges that touch several parts, counted here or not
    on_boundary: Array  #: marks their pins


def of_one_kind(offsets: Array, pins: Array, weights: Array, kind: int = 0) -> Edges:
    """Edges that all count in the same column."""
    return Edges(offsets, pins, weights, constant(kind, len(weights), np.uint16))


def pairs(first: Array, second: Array, weights: Array, kinds: Array) -> Edges:
    """Edges with these two pins."""
    pins = np.stack([first, second], axis=1, dtype=np.int32).ravel()
    return Edges(np.arange(0, len(pins) + 1, 2, dtype=np.int32), pins, weights, kinds)


NO_EDGES = of_one_kind(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0))


def concatenate_edges(sets: list[Edges]) -> Edges:
    """Several sets of edges, end to end."""
    sets = [edges for edges in sets if len(edges.pins)] or [NO_EDGES]
    if len(sets) == 1:
        return sets[0]
    offsets, *columns = map(list, zip(*sets, strict=True))
    return Edges(offsets_of(np.concatenate(list(map(np.diff, offsets)))), *map(joined, columns))


def split_pairs(edges: Edges, n_owned: int) -> tuple[Arcs, Edges]:
    """Arcs in place of the edges if each has two different pins; otherwise no arcs."""
    offsets = np.zeros(n_owned + 2, np.int32)
    if len(edges.pins) != 2 * len(edges.weights) or not _count_arcs(edges.stored(), offsets):
        return Arcs(np.zeros(n_owned + 1, np.int32), *NO_EDGES[1:]), edges
    count = int(np.cumsum(offsets, dtype=np.int32, out=offsets)[-1])
    weights, kinds = (
        constant(each[0], count, each.dtype) if is_constant(each) else np.empty(count, each.dtype)
        for each in edges[2:]
    )
    arcs = Arcs(offsets[:-1], np.empty(count, np.int32), weights, kinds)
    _place_arcs(edges.stored(), offsets[1:-1], arcs.stored())
    return arcs, NO_EDGES


def transpose(edges: Edges, n_local: int) -> Incidence:
    """The edges of each local vertex, ascending."""
    table, offsets = edges.stored(), np.zeros(n_local + 1, np.int32)
    incident = np.empty(len(edges.pins), np.int32)
    if len(incident):
        runs = even_runs(len(edges.weights), _MOST_COUNTERS)
        cursors = np.zeros((len(runs), n_local), np.int32)
        parallel_map(lambda run: _count(table, *runs[run], cursors[run]), range(len(runs)))
        _accumulate(cursors, offsets)
        parallel_map(lambda i: _place(table, *runs[i], cursors[i], incident), range(len(runs)))
    return Incidence(offsets, incident)


def measure_edges(
    edges: Edges, counted: Array, parts: Array, nparts: int, n_kinds: int
) -> EdgeMeasures:
    """Measure the edges that are marked as `counted` on this rank."""
    arguments, on_boundary = (edges.stored(), stored(counted), parts), np.zeros(len(parts), bool)

    def tally(rows: slice) -> tuple[Array, Array, Array]:
        loads, volumes = np.zeros((nparts, n_kinds)), np.zeros(n_kinds)
        cut, seen = np.empty(rows.stop - rows.start, np.int32), np.zeros(nparts, np.int32)
        n_cut = _tally(*arguments, rows.start, loads, volumes, cut, on_boundary, seen)
        return loads, volumes, cut[:n_cut]

    runs = slices(len(counted), max(ROWS_PER_SUM, nparts)) or [slice(0, 0)]
    loads, volumes, cut = zip(*parallel_map(tally, runs), strict=True)
    return EdgeMeasures(
        np.sum(loads, axis=0), np.sum(volumes, axis=0), np.concatenate(cut), on_boundary
    )


@kernel
def _count_arcs(edges: Edges, counts: U32) -> bool:
    for edge in range(len(edges.offsets) - 1):
        if edges.offsets[edge] != 2 * edge or edges.pins[2 * edge] == edges.pins[2 * edge + 1]:
            return False
    for pin in edges.pins:
        if pin + 2 < len(counts):
            counts[pin + 2] += 1
    return True


@kernel
def _place_arcs(edges: Edges, cursors: U32, arcs: Arcs) -> None:
    for entry in range(len(edges.pins)):
        tail = edges.pins[entry]
        if tail < len(cursors):
            arc = cursors[tail]
            cursors[tail], arcs.heads[arc] = arc + 1, edges.pins[entry ^ 1]
            arcs.weights[row(arcs.weights, arc)] = edges.weights[row(edges.weights, entry >> 1)]
            arcs.kinds[row(arcs.kinds, arc)] = edges.kinds[row(edges.kinds, entry >> 1)]


@kernel
def _count(edges: Edges, first: int, end: int, counts: U32) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(first, end):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                counts[pins[entry]] += 1


@kernel
def _accumulate(counts: U32_2D, offsets: U32) -> None:
    """Turn each run's counts into where it begins to write."""
    total = 0
    for vertex in range(counts.shape[1]):
        for run in range(len(counts)):
            counts[run, vertex], total = total, total + counts[run, vertex]
        offsets[vertex + 1] = total


@kernel
def _place(edges: Edges, first: int, end: int, cursors: U32, incident: U32) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(first, end):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                incident[cursors[pins[entry]]] = edge
                cursors[pins[entry]] += 1


@kernel
def _tally(
    edges: Edges,
    counted: Bool,
    parts: U32,
    first: int,
    loads: F64_2D,
    volumes: F64,
    cut: U32,
    on_boundary: Bool,
    seen: I32,
) -> int:
    offsets, pins, n_cut = edges.offsets, edges.pins, 0
    for edge in range(first, first + len(cut)):
        home, differences = parts[pins[offsets[edge]]], 0
        for entry in range(offsets[edge], offsets[edge + 1]):
            differences += parts[pins[entry]] != home
        weight = edges.weights[row(edges.weights, edge)] * counted[row(counted, edge)]
        kind = edges.kinds[row(edges.kinds, edge)]
        loads[home, kind] += weight
        if differences:
            cut[n_cut] = edge
            seen[home] = n_cut = n_cut + 1
            for entry in range(offsets[edge], offsets[edge + 1]):
                part, on_boundary[pins[entry]] = parts[pins[entry]], True
                if seen[part] != n_cut:
                    seen[part] = n_cut
                    loads[part, kind] += weight
                    volumes[kind] += weight
    return n_cut
