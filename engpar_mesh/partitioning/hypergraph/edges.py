"""Hyperedges as the kernels take them, and the passes over all their pins."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, kernel, unsigned
from engpar_mesh.kernels.threads import side_by_side, slices, thread_count
from engpar_mesh.kernels.types import F64, F64_2D, I32, U16, U32, Bool
from engpar_mesh.parallel.arrays import Array, even_starts, frozen, offsets_of, take_rows

#: Moving a pin costs as much as its edge is long, and one pin hardly ever uncuts a longer edge.
LONGEST_FOLLOWED = 1000
#: A thread takes runs of about this size, which outweigh the cost of starting it.
_PINS_PER_RUN, _EDGES_PER_RUN = 200_000, 150_000
_MOST_COUNTERS = 4


class Edges(NamedTuple):
    """CSR rows of local vertices. An edge's kind is the column of the loads that it counts in."""

    offsets: U32
    pins: U32
    weights: F64
    kinds: U16

    def select(self, rows: Array) -> Edges:
        """Some of the edges."""
        offsets, pins = take_rows(self.offsets, self.pins, rows)
        return Edges(offsets, pins, self.weights[rows], self.kinds[rows])

    def run(self, rows: slice) -> Edges:
        """Consecutive edges, for a kernel: their offsets are still into all the pins."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Edges(offsets, self.pins, self.weights[rows], self.kinds[rows])

    def first(self, count: int) -> Edges:
        """The edges that a kernel has written to `room_for` them."""
        offsets, pins = self.offsets[: count + 1], self.pins[: self.offsets[count]]
        return Edges(offsets.view("i4"), pins.view("i4"), self.weights[:count], self.kinds[:count])

    def for_kernels(self) -> Edges:
        """The same edges, in the one set of types that the kernels are compiled for."""
        weights = frozen(np.ascontiguousarray(self.weights))
        return Edges(unsigned(self.offsets), unsigned(self.pins), weights, frozen(self.kinds))


class Incidence(NamedTuple):
    """The held edges of each local vertex, without those longer than `LONGEST_FOLLOWED`."""

    offsets: U32
    edges: U32


class EdgeMeasures(NamedTuple):
    """One rank's share of the edge measures."""

    loads: Array  #: parts by kinds
    volumes: Array  #: per kind
    cut_edges: Array  #: every held edge that touches several parts, counted here or not


def of_one_kind(offsets: Array, pins: Array, weights: Array, kind: int = 0) -> Edges:
    """Edges that all count in the same column."""
    return Edges(offsets, pins, weights, np.full(len(weights), kind, np.uint16))


def room_for(n_edges: int, n_pins: int) -> Edges:
    """Arrays for a kernel to fill. What it leaves is never paged in."""
    offsets, pins = np.zeros(n_edges + 1, np.uint32), np.empty(n_pins, np.uint32)
    return Edges(offsets, pins, np.empty(n_edges), np.empty(n_edges, np.uint16))


def concatenate_edges(sets: list[Edges]) -> Edges:
    """Several sets of edges, end to end."""
    if len(sets) == 1:
        return sets[0]
    sets = [of_one_kind(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0)), *sets]
    return Edges(
        offsets_of(np.concatenate([np.diff(edges.offsets) for edges in sets])),
        np.concatenate([edges.pins for edges in sets]),
        np.concatenate([edges.weights for edges in sets]),
        np.concatenate([edges.kinds for edges in sets]),
    )


def transpose(edges: Edges, n_local: int) -> Incidence:
    """The held edges of each local vertex, ascending."""
    table = edges.for_kernels()
    # Each run needs a count per vertex, and the result is the same for any number of them.
    n_runs = min(thread_count(), _MOST_COUNTERS, len(edges.pins) // _PINS_PER_RUN + 1)
    runs = list(pairwise(even_starts(len(edges.weights), n_runs).tolist()))
    cursors = np.zeros((n_runs, n_local), np.uint32)
    side_by_side(lambda run: _count(table, *runs[run], cursors[run]), range(n_runs))
    offsets = np.zeros(n_local + 1, np.uint32)
    np.cumsum(cursors.sum(axis=0, dtype=np.uint32), out=offsets[1:])
    following = offsets[1:]
    for counts in cursors[::-1]:
        following = np.subtract(following, counts, out=counts)
    incident = np.empty(len(edges.pins), np.uint32)
    side_by_side(lambda run: _place(table, *runs[run], cursors[run], incident), range(n_runs))
    return Incidence(frozen(offsets), frozen(incident))


def reach(edges: Edges, n_owned: int) -> Array:
    """Per owned vertex, the highest that it or a lower one shares a followed edge with."""
    highest = np.arange(n_owned, dtype=np.uint32)
    _reach(edges.for_kernels(), highest)
    return np.maximum.accumulate(highest).view(np.int32)


def measure_edges(
    edges: Edges, counted: Array, parts: Array, nparts: int, n_kinds: int
) -> EdgeMeasures:
    """Measure the edges that are marked as `counted` on this rank."""
    table, labels = edges.for_kernels(), unsigned(parts)

    def tally(rows: slice) -> EdgeMeasures:
        loads, volumes = np.zeros((nparts, n_kinds)), np.zeros(n_kinds)
        cut_edges, seen = np.empty(rows.stop - rows.start, np.int32), np.full(nparts, -1, np.int32)
        n_cut = _tally(
            table.run(rows), frozen(counted[rows]), labels, loads, volumes, cut_edges, seen
        )
        return EdgeMeasures(loads, volumes, cut_edges[:n_cut] + np.int32(rows.start))

    runs = slices(len(counted), max(_EDGES_PER_RUN, nparts)) or [slice(0, 0)]
    loads, volumes, cut_edges = zip(*side_by_side(tally, runs), strict=True)
    return EdgeMeasures(np.sum(loads, axis=0), np.sum(volumes, axis=0), np.concatenate(cut_edges))


@kernel
def _count(edges: Edges, first: int, end: int, counts: U32) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(first, end):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                counts[pins[entry]] += 1


@kernel
def _place(edges: Edges, first: int, end: int, cursors: U32, incident: U32) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(first, end):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                incident[cursors[pins[entry]]] = edge
                cursors[pins[entry]] += 1


@kernel
def _reach(edges: Edges, highest: U32) -> None:
    offsets, pins, n_owned = edges.offsets, edges.pins, len(highest)
    for edge in range(len(offsets) - 1):
        low, high = n_owned, 0
        for entry in range(offsets[edge], offsets[edge + 1]):
            pin = i64(pins[entry])
            low, high = min(low, pin), max(high, pin if pin < n_owned else 0)
        if low < n_owned and offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            highest[low] = max(highest[low], high)


@kernel
def _tally(
    edges: Edges,
    counted: Bool,
    parts: U32,
    loads: F64_2D,
    volumes: F64,
    cut_edges: I32,
    seen: I32,
) -> int:
    offsets, pins = edges.offsets, edges.pins
    n_cut = 0
    for edge in range(len(counted)):
        first, differences = parts[pins[offsets[edge]]], 0
        for entry in range(offsets[edge], offsets[edge + 1]):
            differences += parts[pins[entry]] != first
        weight, kind = edges.weights[edge] * counted[edge], edges.kinds[edge]
        loads[first, kind] += weight
        if differences:
            cut_edges[n_cut] = edge
            n_cut += 1
            seen[first] = edge
            for entry in range(offsets[edge], offsets[edge + 1]):
                part = parts[pins[entry]]
                if seen[part] != edge:
                    seen[part] = edge
                    loads[part, kind] += weight
                    volumes[kind] += weight
    return n_cut
