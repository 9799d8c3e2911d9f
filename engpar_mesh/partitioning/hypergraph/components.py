"""The connected pieces of the parts, found without gathering the graph."""

from collections.abc import Callable, Iterable

import numpy as np

from engpar_mesh.kernels.compiling import inlined, kernel, unsigned
from engpar_mesh.kernels.types import I32, U32
from engpar_mesh.parallel.arrays import Array, distinct, frozen
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.partitioning.hypergraph.edges import Edges


class Components:
    """A *fragment* is connected within one rank; fragments join across ranks into pieces.

    `parts` has a label per owned vertex and ghost, and `roots` their `local_roots`. Everything is
    collective.
    """

    def __init__(
        self,
        comm: Comm,
        roots: Array,
        parts: Array,
        n_owned: int,
        update_ghosts: Callable[[Array], object],
    ) -> None:
        self._comm = comm
        is_root = roots[:n_owned] == np.arange(n_owned, dtype=np.int32)
        #: The part of each fragment, and the fragment of each owned vertex.
        self.parts: Array = parts[:n_owned][is_root]
        self.fragment_of: Array = (np.cumsum(is_root, dtype=np.int32) - 1)[roots[:n_owned]]
        self._starts = comm.starts(len(self.parts))
        self._first = self._starts[comm.rank]
        own_ids = self._first + np.arange(len(self.parts))
        #: For each fragment, the global number of the first fragment of its piece.
        self.leaders: Array = own_ids.copy()
        if comm.size > 1:
            ids = np.empty(len(parts), np.int64)
            ids[:n_owned] = own_ids[self.fragment_of]
            update_ghosts(ids)
            attached = n_owned + np.flatnonzero(roots[n_owned:] < n_owned)
            self._join(ids[roots[attached]], ids[attached])
        self.is_leader: Array = self.leaders == own_ids

    def count(self) -> int:
        """How many pieces there are."""
        return self._comm.total(np.count_nonzero(self.is_leader))

    def per_part(self, nparts: int) -> Array:
        """How many pieces each part has."""
        return self._comm.allreduce(np.bincount(self.parts[self.is_leader], minlength=nparts))

    def combine(self, values: Array, ufunc: np.ufunc) -> Array:
        """For each fragment, the values of all fragments of its piece, combined."""
        followers = np.flatnonzero(~self.is_leader)
        plan, places = self._reach(self.leaders[followers])
        combined = values.copy()
        ufunc.at(combined, places, plan.forward(values[followers]))
        combined[followers] = plan.reverse(combined[places])
        return combined

    def _reach(self, ids: Array) -> tuple[Exchange, Array]:
        ranks = np.searchsorted(self._starts, ids, side="right") - 1
        plan = Exchange(self._comm, ranks.astype(np.int32))
        return plan, plan.forward(ids) - self._first

    def _leaders_of(self, ids: Array) -> Array:
        wanted = distinct(ids)
        plan, places = self._reach(wanted)
        return plan.reverse(self.leaders[places])[np.searchsorted(wanted, ids)]

    def _join(self, first: Array, second: Array) -> None:
        """Hook higher leaders onto lower ones and halve the chains: logarithmically many rounds."""
        while self._comm.any(len(first)):
            plan, places = self._reach(np.maximum(first, second))
            np.minimum.at(self.leaders, places, plan.forward(np.minimum(first, second)))
            while self._comm.any(((higher := self._leaders_of(self.leaders)) < self.leaders).any()):
                self.leaders = higher
            first, second = self._leaders_of(first), self._leaders_of(second)
            apart = first != second
            first, second = first[apart], second[apart]


def local_roots(edge_sets: Iterable[Edges], parts: Array) -> Array:
    """For each local vertex, the lowest one that held edges connect it to within its part."""
    roots = np.arange(len(parts), dtype=np.uint32)
    n_labels = int(parts.max(initial=0)) + 1
    for edges in edge_sets:
        seen, anchors = np.full(n_labels, -1, np.int32), np.empty(n_labels, np.uint32)
        _unite(edges.for_kernels(), unsigned(parts), roots, seen, anchors)
    return frozen(roots.view(np.int32))


@inlined
def _root(roots: Array, vertex: int) -> int:
    while roots[vertex] != vertex:
        roots[vertex] = roots[roots[vertex]]
        vertex = roots[vertex]
    return vertex


@kernel
def _unite(edges: Edges, parts: U32, roots: U32, seen: I32, anchors: U32) -> None:
    offsets, pins = edges.offsets, edges.pins
    for edge in range(len(offsets) - 1):
        first, differences = roots[pins[offsets[edge]]], 0
        for entry in range(offsets[edge], offsets[edge + 1]):
            differences += roots[pins[entry]] != first
        if not differences:
            continue
        for entry in range(offsets[edge], offsets[edge + 1]):
            part, root = parts[pins[entry]], _root(roots, pins[entry])
            if seen[part] != edge:
                seen[part], anchors[part] = edge, root
            elif root < anchors[part]:
                roots[anchors[part]] = root
                anchors[part] = root
            else:
                roots[root] = anchors[part]
    for vertex in range(len(roots)):
        roots[vertex] = roots[roots[vertex]]
