"""The connected pieces of the parts, found without gathering the graph."""

from collections.abc import Iterable

import numpy as np

from engpar_mesh.graph.halo import Halo
from engpar_mesh.kernels.compiling import inlined, kernel, u32
from engpar_mesh.kernels.threads import even_runs, parallel_map
from engpar_mesh.kernels.types import I32, U32
from engpar_mesh.parallel.arrays import Array, distinct, holders_of
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.partitioning.hypergraph.edges import Arcs, Edges

#: Each thread needs a root per vertex, and their results are merged one by one.
_MOST_FORESTS = 4


class Components:
    """A *fragment* is connected within one rank; fragments join across ranks into pieces.

    `parts` has a label per owned vertex and ghost, and `roots` their `local_roots`. Everything is
    collective.
    """

    def __init__(self, halo: Halo, roots: Array, parts: Array) -> None:
        self._comm = comm = halo.comm
        n_owned = halo.n_owned
        #: The fragment of each owned vertex, and the part of each fragment.
        self.fragment_of, labels = np.empty((2, n_owned), np.int32)
        self.parts: Array = labels[: _number(roots, parts, self.fragment_of, labels)].copy()
        self._starts = comm.starts(len(self.parts))
        self._first = self._starts[comm.rank]
        own_ids = self._first + np.arange(len(self.parts))
        #: For each fragment, the global number of the first fragment of its piece.
        self.leaders: Array = own_ids.copy()
        if comm.size > 1:
            ids = halo.extend(own_ids[self.fragment_of])
            attached = n_owned + np.flatnonzero(roots[n_owned:] < n_owned)
            self._join(ids[roots[attached]], ids[attached])
        self.is_leader: Array = self.leaders == own_ids

    def per_part(self, nparts: int) -> Array:
        """How many pieces each part has."""
        return self._comm.allreduce(np.bincount(self.parts[self.is_leader], minlength=nparts))

    def totals(self, amounts: Array) -> Array:
        """For each fragment, the sum over all fragments of its piece."""
        followers = np.flatnonzero(~self.is_leader)
        (plan, places), sums = self._reach(self.leaders[followers]), amounts.copy()
        np.add.at(sums, places, plan.forward(amounts[followers]))
        sums[followers] = plan.reverse(sums[places])
        return sums

    def _reach(self, ids: Array) -> tuple[Exchange, Array]:
        plan = Exchange(self._comm, holders_of(self._starts, ids))
        return plan, plan.forward(ids) - self._first

    def _leaders_of(self, ids: Array) -> Array:
        wanted = distinct(ids)
        plan, places = self._reach(wanted)
        return plan.reverse(self.leaders[places])[np.searchsorted(wanted, ids)]

    def _join(self, first: Array, second: Array) -> None:
        """Each round hooks higher leaders onto lower ones, and halves the chains of leaders."""
        ends = apart = np.stack([first, second])
        is_changing, count = self._comm.any(len(first)), len(self.leaders)
        while is_changing:
            plan, places = self._reach(apart.max(axis=0))
            np.minimum.at(self.leaders, places, plan.forward(apart.min(axis=0)))
            higher, tops = np.split(self._leaders_of(np.r_[self.leaders, ends.ravel()]), [count])
            apart = tops.reshape(2, -1)[:, tops[: len(first)] != tops[len(first) :]]
            is_changing = self._comm.any(apart.size or (higher < self.leaders).any())
            self.leaders = higher


def local_roots(edge_sets: Iterable[Edges], parts: Array, arcs: Arcs | None = None) -> Array:
    """For each local vertex, the lowest one in its part that it is connected to."""
    runs, n_labels = even_runs(len(parts), _MOST_FORESTS), int(parts.max(initial=0)) + 1

    def forest(run: tuple[int, int]) -> Array:
        roots = np.arange(len(parts), dtype=np.int32)
        if arcs is not None and len(arcs.heads):
            end = min(run[1], len(arcs.offsets) - 1)
            _unite_arcs(arcs.stored(), run[0], end, parts, roots)
        for edges in edge_sets:
            first, end = (bound * len(edges.weights) // max(len(parts), 1) for bound in run)
            seen = np.full((2, n_labels), -1, np.int32)
            _unite_pins(edges.stored(), first, end, parts, roots, *seen)
        return roots

    roots, *others = parallel_map(forest, runs)
    for other in others or [roots[:0]]:
        _merge(roots, other)
    return roots


@inlined
def _unite(roots: Array, one: int, other: int) -> None:
    while roots[one] != roots[other]:  # Rem's algorithm, with splicing
        if roots[one] < roots[other]:
            one, other = other, one
        parent, roots[one] = roots[one], roots[other]
        if parent == one:
            return
        one = parent


@kernel
def _unite_arcs(arcs: Arcs, first: int, end: int, parts: U32, roots: U32) -> None:
    for vertex in range(first, end):
        for arc in range(arcs.offsets[vertex], arcs.offsets[vertex + 1]):
            head = arcs.heads[arc]
            if roots[head] != roots[vertex] and parts[head] == parts[vertex]:
                _unite(roots, u32(vertex), head)


@kernel
def _unite_pins(
    edges: Edges,
    first: int,
    end: int,
    parts: U32,
    roots: U32,
    seen: I32,
    anchors: U32,
) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(first, end):
        root, differences = roots[pins[offsets[edge]]], 0
        for entry in range(offsets[edge], offsets[edge + 1]):
            differences += roots[pins[entry]] != root
        if differences:
            for entry in range(offsets[edge], offsets[edge + 1]):
                pin = pins[entry]
                if seen[parts[pin]] == edge:
                    _unite(roots, pin, anchors[parts[pin]])
                seen[parts[pin]], anchors[parts[pin]] = edge, pin


@kernel
def _merge(roots: U32, other: U32) -> None:
    """Add another forest's links, and point each vertex straight at its root."""
    for vertex in range(len(other)):
        if other[vertex] != vertex:
            _unite(roots, u32(vertex), other[vertex])
    for vertex in range(len(roots)):
        roots[vertex] = roots[roots[vertex]]


@kernel
def _number(roots: U32, parts: U32, fragment_of: U32, labels: U32) -> int:
    count = 0
    for vertex in range(len(fragment_of)):
        if roots[vertex] == vertex:
            fragment_of[vertex], labels[count] = count, parts[vertex]
            count += 1
        fragment_of[vertex] = fragment_of[roots[vertex]]
    return count
