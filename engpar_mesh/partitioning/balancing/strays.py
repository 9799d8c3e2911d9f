"""A part's stray pieces, and the parts that they would join."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, row_of_entries, take, take_rows
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel

_LABEL_BITS = 24


class Strays:
    """The pieces that are free to move and not their part's main one. Collective.

    After one pass to find the pieces, all work is in proportion to the strays.
    """

    def __init__(self, state: PartitionedLevel) -> None:
        self._state, self._level = state, state.level
        self._pieces = state.level.components(state.local_parts, state.goal.connected)
        per_part = np.maximum(self._pieces.per_part(state.goal.nparts), 1)
        #: The pieces beyond one a part, pinned ones too.
        self.extra = int(per_part.sum()) - len(per_part)
        #: The same, but each further piece of a part counts less: some graphs need very many.
        self.scatter = float(np.log2(per_part).sum())

    def absorbed(self, largest: float = np.inf) -> Array | None:
        """New labels for the owned vertices, or None if no stray up to that size has a host.

        A whole piece that joins a part which it touches never adds volume, but it does add load.
        """
        level, pieces = self._level, self._pieces
        if not self.extra:
            return None
        is_stray, parts = self._find(largest), pieces.parts.copy()
        while True:  # a stray that touches only other strays follows them
            bids = pieces.combine(self._bids(is_stray, parts), np.maximum)
            if not level.comm.any((bids >= 0).any()):
                break
            parts[bids >= 0] = bids[bids >= 0] & ((1 << _LABEL_BITS) - 1)
            is_stray &= bids < 0
        return (
            take(parts, pieces.fragment_of)
            if level.comm.any((parts != pieces.parts).any())
            else None
        )

    def _find(self, largest: float) -> Array:
        """Marks the strays' fragments. A main piece has a fixed vertex, or is the largest."""
        level, pieces, nparts = self._level, self._pieces, self._state.goal.nparts
        is_pinned = np.zeros(len(pieces.parts), bool)
        is_pinned[pieces.fragment_of[level.vertices.fixed >= 0]] = True
        is_pinned = pieces.combine(is_pinned, np.logical_or)
        sizes = np.bincount(
            pieces.fragment_of, level.vertices.sizes + 1e-9 / level.n_global, len(is_pinned)
        )
        claims = pieces.combine(sizes.astype(np.float64), np.add) + is_pinned
        highest, main = np.zeros(nparts), np.full(nparts, -1, np.int64)
        np.maximum.at(highest, pieces.parts, claims)
        is_highest = claims == level.comm.allreduce(highest, "max")[pieces.parts]
        np.maximum.at(main, pieces.parts[is_highest], pieces.leaders[is_highest])
        return np.asarray(
            ~is_pinned
            & (claims <= largest)
            & (pieces.leaders != level.comm.allreduce(main, "max")[pieces.parts])
        )

    def _bids(self, is_stray: Array, parts: Array) -> Array:
        """Per fragment, the part that it touches most, in the low bits under how much; or -1."""
        level, fragment_of = self._level, self._pieces.fragment_of
        hosts = level.halo.extend(take(np.where(is_stray, -1, parts), fragment_of))
        is_near = self._state.on_boundary | self._state.is_fresh
        vertices = np.flatnonzero((hosts < 0)[: level.n_owned] & is_near[: level.n_owned])
        connects, arcs, edges = (
            level.connecting(self._state.goal.connected),
            level.arcs,
            level.hyperedges,
        )
        offsets, heads = take_rows(arcs.offsets, arcs.heads, vertices)
        heads_connect = (
            connects[take_rows(arcs.offsets, arcs.kinds, vertices)[1]]
            if len(connects) > 1
            else slice(None)
        )
        starts, incident = take_rows(*level.topology.incidence, vertices)
        is_open = connects[edges.kinds[incident]]
        ends, pins = take_rows(edges.offsets, edges.pins, incident[is_open])
        rows = [
            row_of_entries(offsets)[heads_connect],
            row_of_entries(starts)[is_open].repeat(np.diff(ends)),
        ]
        fragments = fragment_of[vertices[np.concatenate(rows)]].astype(np.int64)
        others = hosts[np.concatenate([heads[heads_connect], pins])]
        contacts, places = dense_ranks((fragments << _LABEL_BITS | others)[others >= 0])
        bids, labels = np.full(len(is_stray), -1, np.int64), contacts & ((1 << _LABEL_BITS) - 1)
        np.maximum.at(bids, contacts >> _LABEL_BITS, np.bincount(places) << _LABEL_BITS | labels)
        return bids
