"""Hyperedges as the kernels take them, and the passes over all their pins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import kernel, unsigned
from engpar_mesh.parallel.arrays import Array, frozen, offsets_of, take_rows

#: Moving a pin costs as much as its edge is long, and one pin hardly ever uncuts a longer edge.
LONGEST_FOLLOWED = 1000


class Edges(NamedTuple):
    """CSR rows of local vertices. An edge's kind is the column of the loads that it counts in."""

    offsets: Array
    pins: Array
    weights: Array
    kinds: Array

    def select(self, rows: Array) -> Edges:
        """Some of the edges."""
        offsets, pins = take_rows(self.offsets, self.pins, rows)
        return Edges(offsets, pins, self.weights[rows], self.kinds[rows])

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

    offsets: Array
    edges: Array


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
    """The held edges of each local vertex."""
    ends = np.zeros(n_local + 2, np.uint32)
    incident = np.empty(len(edges.pins), np.uint32)
    _transpose(edges.for_kernels(), ends, incident)
    return Incidence(frozen(ends[:-1]), frozen(incident))


def measure_edges(
    edges: Edges, counted: Array, parts: Array, nparts: int, n_kinds: int
) -> EdgeMeasures:
    """Measure the edges that are marked as `counted` on this rank."""
    loads, volumes = np.zeros((nparts, n_kinds)), np.zeros(n_kinds)
    cut_edges, seen = np.empty(len(counted), np.int32), np.full(nparts, -1, np.int32)
    n_cut = _tally(
        edges.for_kernels(), frozen(counted), unsigned(parts), loads, volumes, cut_edges, seen
    )
    return EdgeMeasures(loads, volumes, cut_edges[:n_cut])


@kernel
def _transpose(edges: Edges, ends: Array, incident: Array) -> None:
    offsets, pins = edges.offsets, edges.pins
    counts, cursors = ends[2:], ends[1:]
    for edge in range(len(offsets) - 1):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                counts[pins[entry]] += 1
    for vertex in range(1, len(counts)):
        counts[vertex] += counts[vertex - 1]
    for edge in range(len(offsets) - 1):
        if offsets[edge + 1] - offsets[edge] <= LONGEST_FOLLOWED:
            for entry in range(offsets[edge], offsets[edge + 1]):
                incident[cursors[pins[entry]]] = edge
                cursors[pins[entry]] += 1


@kernel
def _tally(
    edges: Edges,
    counted: Array,
    parts: Array,
    loads: Array,
    volumes: Array,
    cut_edges: Array,
    seen: Array,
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
