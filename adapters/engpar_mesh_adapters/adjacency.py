"""Plain graphs from adjacency lists, as METIS, Scotch and sparse matrices have them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from engpar_mesh.graph.construction import common_columns
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.kernels.arcs import Flaw, merge_arcs
from engpar_mesh.parallel.arrays import (
    MAX_LOCAL,
    Array,
    chunks,
    distinct,
    holders_of,
    offsets_of,
    take,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Adjacency:
    """The edges that touch a rank's vertices, from the rows of all ranks. Collective.

    Rank `r` has the rows of the ids from `bounds[r]` up to `bounds[r + 1]`, and every target is
    one of those. Arcs are merged as `merge_arcs` says. All ranks give weights, or none does.
    """

    def __init__(
        self,
        comm: Comm,
        bounds: Array,
        offsets: Array,
        targets: Array,
        weights: Array | None,
        by_max: bool = False,
    ) -> None:
        self._comm, self._bounds = comm, bounds
        self._first, self._end = map(int, bounds[comm.rank : comm.rank + 2])
        #: While merging, a vertex's number is its place among the owned ids and these, ascending.
        self._ghosts, self._n_below = np.empty(0, np.int64), 0
        if comm.size > 1:
            offsets, targets, weights = self._with_ghost_rows(offsets, targets, weights)
        elif self._first:
            targets = targets - self._first
        with comm.together():
            lists = (np.ascontiguousarray(one, np.int32) for one in (offsets, targets))
            self._merged = merge_arcs(next(lists), next(lists), weights, by_max)
            if self._merged.ends.size > MAX_LOCAL:
                raise InputError(f"the edges have over {MAX_LOCAL} pins a rank; use more ranks")

    def flaws(self) -> dict[Flaw, tuple[int, int]]:
        """The ids at the ends of flawed arcs in this rank's rows. Some rank finds each kind."""
        if not self._merged.flaws:
            return {}
        ids = np.insert(self._ghosts, self._n_below, np.arange(self._first, self._end))
        arcs = {flaw: (int(ids[a]), int(ids[b])) for flaw, (a, b) in self._merged.flaws.items()}
        return {flaw: arc for flaw, arc in arcs.items() if self._first <= arc[0] < self._end}

    def graph(self, vertex_weights: Array | None = None) -> Graph:
        """Its edges are numbered from the first vertex's id, in the order of their ends."""
        comm, (ends, weights, _) = self._comm, self._merged
        owned, owners = np.arange(self._first, self._end), self._owners(self._ghosts)
        # An edge is numbered by the owner of its lower end.
        n_theirs = int(ends[:, 0].searchsorted(np.int32(self._n_below))) if self._n_below else 0
        first_id = int(self._bounds[0] + comm.sum_below(np.int64(len(ends) - n_theirs)))
        ids = np.arange(first_id - n_theirs, first_id - n_theirs + len(ends))
        pins = ends.reshape(-1)
        if comm.size > 1:
            shared = np.flatnonzero(ends[:, 1] >= self._n_below + len(owned))
            ids[:n_theirs] = Exchange(comm, owners[ends[shared, 1] - len(owned)], shared).forward(
                ids
            )
        if self._n_below:
            local = np.arange(len(owned) + len(owners), dtype=np.int32)
            held = slice(len(owned) + self._n_below)
            local[held] = np.roll(local[held], self._n_below)
            pins = take(local, pins)
        offsets = np.arange(0, len(pins) + 1, 2, dtype=np.int32)
        table = EdgeTable("edges", ids, offsets, pins, {"weights": _or_ones(weights, len(ids))})
        columns = {"weights": _or_ones(vertex_weights, len(owned))}
        if comm.size > 1:
            columns = common_columns(comm, columns, len(owned))
        layout = Layout.of_vertices(comm, owned, IdIndex(owned), self._ghosts, owners)
        return Graph(comm, Share.assemble(False, layout, [table], columns))

    def _owners(self, ids: Array) -> Array:
        return holders_of(self._bounds, ids)

    def _with_ghost_rows(
        self, offsets: Array, targets: Array, weights: Array | None
    ) -> tuple[Array, Array, Array | None]:
        """A square matrix, in which each ghost has a row of its arcs to the owned vertices."""
        first, count = self._first, self._end - self._first
        leaving = np.flatnonzero((targets < first) | (targets >= self._end))
        far_ends = targets[leaving].astype(np.int64)
        plan = Exchange(self._comm, self._owners(far_ends))
        rows = offsets.searchsorted(leaving.astype(offsets.dtype), "right") - 1
        sources, near_ends = plan.forward(rows + first), plan.forward(far_ends) - first
        self._ghosts = ghosts = distinct(np.concatenate([far_ends, sources]))
        self._n_below = below = int(ghosts.searchsorted(first))
        from_below, index = int(sources.searchsorted(first)), IdIndex(ghosts)

        def between(theirs: Array, ours: Array, at: int = from_below) -> Array:
            return np.concatenate([theirs[:at], ours, theirs[at:]], dtype=ours.dtype)

        # Arcs that leave may wrap round here, and are then given their numbers.
        own = np.empty(len(targets), np.int32)
        np.subtract(targets, np.int64(first - below), out=own, casting="unsafe")
        own[leaving] = index.find(far_ends) + count * (far_ends >= first)
        if weights is not None:
            weights = between(plan.forward(weights[leaving]), weights)
        lengths = np.bincount(index.find(sources), minlength=len(ghosts))
        with self._comm.together():
            offsets = offsets_of(between(lengths, np.diff(offsets), below))
        return offsets, between(near_ends + below, own), weights


def _or_ones(weights: Array | None, count: int) -> Array:
    """Equal weights take no memory."""
    return np.broadcast_to(1.0, count) if weights is None else weights


def sharing(incidence: csr_array[Any], count: int, needed: Array) -> tuple[Array, Array]:
    """CSR rows for the first `count` columns, of the others that share enough rows with each.

    Enough is as many as one of the two needs.
    """
    users = incidence.astype(bool).astype(np.int32)
    used = users.T.tocsr()[:count]
    lengths, others = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for chunk in chunks(count):  # most pairs that share a row share too few, so never hold all
        shared = (used[chunk] @ users).tocoo()
        first, second = shared.row + chunk.start, shared.col
        is_kept = (first != second) & (shared.data >= np.minimum(needed[first], needed[second]))
        lengths.append(np.bincount(shared.row[is_kept], minlength=shared.shape[0]))
        others.append(second[is_kept])
    return offsets_of(np.concatenate(lengths)), np.concatenate(others)
