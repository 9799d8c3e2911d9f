"""One level of the hierarchy: a distributed hypergraph that carries every load as a column."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engpar_mesh.graph.halo import Halo
from engpar_mesh.parallel.arrays import (
    Array,
    row_of_entries,
    rows_with,
    run_starts,
    stable_order,
    take,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.partitioning.hypergraph.components import Components, local_roots
from engpar_mesh.partitioning.hypergraph.edges import (
    EdgeMeasures,
    Edges,
    Incidence,
    measure_edges,
    reach,
    transpose,
)


class Vertices(NamedTuple):
    """A row per owned vertex."""

    #: By load columns. One per edge kind comes first, for the edges that lie inside the vertex.
    weights: Array
    sizes: Array  #: the share of all data that moves with the vertex
    old_parts: Array  #: the part that it started in, or -1
    fixed: Array  #: the part that it must be in, or -1
    communities: Array  #: int64; only vertices of one community merge
    coords: Array  #: with no columns if there are none


@dataclass(frozen=True)
class Level:
    """Owned vertices come before ghosts, and a rank holds every edge of its vertices."""

    halo: Halo
    ghost_owners: Array
    vertices: Vertices
    edges: Edges
    in_volume: Array  #: per edge kind, 1 if it counts in the volume, else 0

    @staticmethod
    def numbered(
        comm: Comm,
        starts: Array,
        ghost_ids: Array,
        vertices: Vertices,
        edges: Edges,
        in_volume: Array,
    ) -> Level:
        """A level whose ids run on from rank to rank, as in `starts`. Ghosts come by owner."""
        owners = (np.searchsorted(starts, ghost_ids, side="right") - 1).astype(np.int32)
        return Level.linked(comm, owners, ghost_ids - starts[owners], vertices, edges, in_volume)

    @staticmethod
    def linked(
        comm: Comm, owners: Array, rows: Array, vertices: Vertices, edges: Edges, in_volume: Array
    ) -> Level:
        """A level with these owners of its ghosts, ascending, and their rows on those ranks."""
        count = len(vertices.sizes)
        halo = Halo(comm, IdIndex(np.arange(count)), count, rows.astype(np.int64), owners)
        return Level(halo, owners, vertices, edges, in_volume)

    @property
    def comm(self) -> Comm:
        return self.halo.comm

    @property
    def n_owned(self) -> int:
        return self.halo.n_owned

    @property
    def n_local(self) -> int:
        return self.halo.n_local

    @property
    def n_kinds(self) -> int:
        return len(self.in_volume)

    @cached_property
    def n_global(self) -> int:
        """Collective on first use."""
        return self.comm.total(self.n_owned)

    @cached_property
    def incidence(self) -> Incidence:
        return transpose(self.edges, self.n_local)

    @cached_property
    def reach(self) -> Array:
        """Per owned vertex, the highest that it or a lower one shares a followed edge with."""
        return reach(self.edges, self.n_owned)

    @cached_property
    def owners(self) -> Array:
        """The rank of each local vertex."""
        return np.concatenate([np.full(self.n_owned, self.comm.rank, np.int32), self.ghost_owners])

    @cached_property
    def interface_rows(self) -> Array:
        """The edges that have a ghost pin."""
        if self.n_local == self.n_owned:
            return np.empty(0, np.int32)
        return rows_with(self.edges.offsets, self.edges.pins >= self.n_owned)

    @cached_property
    def interface(self) -> Edges:
        return self.edges.select(self.interface_rows)

    @cached_property
    def counted(self) -> Array:
        """Marks each edge on one rank only."""
        counted = np.ones(len(self.edges.weights), bool)
        counted[self.interface_rows] = self.leads(np.arange(self.comm.size))
        return counted

    @cached_property
    def spread_weights(self) -> Array:
        """The load columns, with each edge's weight dealt out to its pins."""
        offsets, pins, weights, kinds = self.edges
        rows, size = row_of_entries(offsets), self.n_local * self.n_kinds
        places = pins.astype(np.intp) * self.n_kinds + take(kinds, rows)
        dealt = np.bincount(places, take(weights / np.diff(offsets), rows), size)
        spread = self.vertices.weights.copy()
        spread[:, : self.n_kinds] += dealt.reshape(self.n_local, self.n_kinds)[: self.n_owned]
        return spread

    def with_vertices(self, vertices: Vertices) -> Level:
        """The same hypergraph with other rows, which keeps what was derived from its edges."""
        twin = replace(self, vertices=vertices)
        vars(twin).update(
            {
                name: value
                for name, value in vars(self).items()
                if name not in ("vertices", "spread_weights")
            }
        )
        return twin

    def leads(self, turns: Array) -> Array:
        """For each interface edge, whether this rank has the earliest turn of those that pin it."""
        offsets, pins = self.interface.offsets, self.interface.pins
        earliest = np.minimum.reduceat(take(turns[self.owners], pins), offsets[:-1])
        return np.asarray(earliest == turns[self.comm.rank])

    def measure_edges(self, local_parts: Array, nparts: int) -> EdgeMeasures:
        """This rank's share of the edge measures."""
        return measure_edges(self.edges, self.counted, local_parts, nparts, self.n_kinds)

    def components(self, local_parts: Array, kinds: tuple[int, ...] | None = None) -> Components:
        """The pieces of the parts, through edges of these kinds or all real ones. Collective."""
        edges, connects = self.edges, self.connecting(kinds)
        if not connects.all():
            edges = edges.select(np.flatnonzero(connects[edges.kinds]))
        roots = local_roots([edges], local_parts)
        return Components(self.comm, roots, local_parts, self.n_owned, self.halo.update)

    def connecting(self, kinds: tuple[int, ...] | None) -> Array:
        """Marks these edge kinds, or by default those that count in the volume."""
        return self.in_volume > 0 if kinds is None else np.isin(np.arange(self.n_kinds), kinds)


def own_rng(comm: Comm, shared: np.random.Generator) -> np.random.Generator:
    """A generator for this rank alone, from one that stays in the same state on all ranks."""
    return np.random.default_rng([int(shared.integers(2**31)), comm.rank])


def places_in_runs(ordered: Array) -> Array:
    """For each entry, how many equal ones come straight before it."""
    places = np.arange(len(ordered))
    places -= np.maximum.accumulate(places * run_starts(ordered))
    return places


def places_in_parts(comm: Comm, parts: Array, nparts: int) -> Array:
    """For each entry, how many with its label come before it, over the ranks. Collective."""
    order, places = stable_order(parts), np.empty(len(parts), np.int64)
    places[order] = places_in_runs(parts[order])
    return np.asarray(places + comm.sum_below(np.bincount(parts, minlength=nparts))[parts])


def sum_by_label(labels: Array, rows: Array, n_labels: int) -> Array:
    """The sum of the rows of a 2-D array that have each label."""
    sums = np.zeros((n_labels, rows.shape[1]))
    for column in range(rows.shape[1]):
        sums[:, column] = np.bincount(labels, rows[:, column], n_labels)
    return sums
