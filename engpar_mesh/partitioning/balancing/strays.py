"""Hand a part's stray pieces to the parts round them."""

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, distinct, row_of_entries, take, take_rows
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level

_LABEL_BITS = 24


class Strays:
    """The pieces that are free to move and not their part's main one. Collective.

    After one pass to find the pieces, all work is in proportion to the strays.
    """

    def __init__(
        self, level: Level, local_parts: Array, nparts: int, kinds: tuple[int, ...] | None = None
    ) -> None:
        self._level, self._local_parts, self._nparts = level, local_parts, nparts
        self._pieces = pieces = level.components(local_parts, kinds)
        #: The pieces beyond one a part, pinned ones too.
        self.extra = int((per_part := np.maximum(pieces.per_part(nparts), 1)).sum()) - nparts
        #: The same, but each further piece of a part counts less: some graphs need very many.
        self.scatter = float(np.log2(per_part).sum())
        #: Per fragment, its piece's share of the data, and the part that it would join or -1.
        self.sizes, self.hosts = np.zeros(len(pieces.parts)), np.full(len(pieces.parts), -1)
        if self.extra:
            sizes = level.vertices.sizes + 1e-9 / level.n_global
            sizes = np.bincount(pieces.fragment_of, sizes, len(pieces.parts)).astype(np.float64)
            self.sizes = pieces.combine(sizes, np.add)
            bids = pieces.combine(self._bids(self._find(), level.connecting(kinds)), np.maximum)
            self.hosts = np.where(bids >= 0, bids & ((1 << _LABEL_BITS) - 1), -1)

    def absorbed(self) -> Array | None:
        """New labels for the owned vertices, or None if no stray has a host.

        A whole piece that joins a part which it touches never adds volume, but it does add load.
        """
        moves = self.hosts >= 0
        if not self._level.comm.any(moves.any()):
            return None
        labels = np.where(moves, self.hosts, self._pieces.parts).astype(np.int32)
        return take(labels, self._pieces.fragment_of)

    def _find(self) -> Array:
        """Marks the strays' fragments. A main piece has a fixed vertex, or is the largest."""
        comm, pieces = self._level.comm, self._pieces
        is_pinned = np.zeros(len(pieces.parts), bool)
        is_pinned[pieces.fragment_of[self._level.vertices.fixed >= 0]] = True
        is_pinned = pieces.combine(is_pinned, np.logical_or)
        claims = self.sizes + is_pinned
        highest, main = np.zeros(self._nparts), np.full(self._nparts, -1, np.int64)
        np.maximum.at(highest, pieces.parts, claims)
        is_highest = claims == comm.allreduce(highest, "max")[pieces.parts]
        np.maximum.at(main, pieces.parts[is_highest], pieces.leaders[is_highest])
        return np.asarray(
            ~is_pinned & (pieces.leaders != comm.allreduce(main, "max")[pieces.parts])
        )

    def _bids(self, is_stray: Array, connects: Array) -> Array:
        """Per fragment, the part that it touches most, in the low bits under how much; or -1."""
        level, fragment_of = self._level, self._pieces.fragment_of
        strayed = level.halo.extend(take(is_stray, fragment_of))
        offsets, incident = (array.view(np.int32) for array in level.incidence)
        near = distinct(take_rows(offsets, incident, np.flatnonzero(strayed[: level.n_owned]))[1])
        edges = level.edges.select(near[connects[level.edges.kinds[near]]])
        rows, pins = row_of_entries(edges.offsets), edges.pins
        inside = np.flatnonzero(strayed[pins] & (pins < level.n_owned))
        outside = np.flatnonzero(~strayed[pins])
        edges_of = scipy.sparse.csr_array(
            (np.ones(len(inside)), (fragment_of[pins[inside]], rows[inside])),
            (len(is_stray), len(edges.weights)),
        )
        parts_of = scipy.sparse.csr_array(
            (np.ones(len(outside)), (rows[outside], self._local_parts[pins[outside]])),
            (len(edges.weights), self._nparts),
        )
        contacts = (edges_of @ parts_of).tocoo()
        bids, amounts = np.full(len(is_stray), -1, np.int64), contacts.data.astype(np.int64)
        np.maximum.at(bids, contacts.row, amounts << _LABEL_BITS | contacts.col)
        return bids


def strays_of(level: Level, goal: Goal, parts: Array) -> Strays:
    """Those of the owned vertices' labels, through the edges that the goal names. Collective."""
    return Strays(level, level.halo.extend(parts), goal.nparts, goal.connected)
