"""Regions: clusters that, unlike those of coarsening, grow across the ranks."""

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse

from engpar_mesh.graph.halo import Halo
from engpar_mesh.parallel.arrays import (
    Array,
    dense_ranks,
    distinct,
    take,
)
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.partitioning.hypergraph.bfs import spread_labels
from engpar_mesh.partitioning.hypergraph.borders import borders
from engpar_mesh.partitioning.hypergraph.edges import of_one_kind
from engpar_mesh.partitioning.hypergraph.level import Level, Vertices
from engpar_mesh.partitioning.placement import tuning


class Regions:
    """Up to twice `count` regions, grown breadth first from random seeds. Collective.

    `graph` has a vertex for each, spread over the ranks. Its `sizes` and its edges' weights are the
    sums of the level's.
    """

    def __init__(self, level: Level, count: int, rng: np.random.Generator) -> None:
        comm, count = level.comm, min(count, level.n_global)
        self._n_ids, self._n_ranks = 2 * count, comm.size
        ids, regions = dense_ranks(_grow(level, count, rng))
        self._of_vertex = regions[: level.n_owned]
        self._to_owners = Exchange(comm, self._owners(ids))
        self._owned_ids, self._rows = dense_ranks(self._to_owners.forward(ids))
        sizes = self._to_owners.forward(_sums(self._of_vertex, level.vertices.sizes, len(ids)))
        blank = (np.zeros((len(self._owned_ids), *x.shape[1:]), x.dtype) for x in level.vertices)
        vertices = Vertices(*blank)._replace(sizes=_sums(self._rows, sizes, len(self._owned_ids)))
        first, second, weights = borders(level, regions, len(ids))
        self.graph = self._joined(level, vertices, ids[first], ids[second], weights)

    def of_vertices(self, per_region: Array) -> Array:
        """The value of each owned vertex's region, given those of `graph`'s owned vertices."""
        return take(self._to_owners.reverse(per_region[self._rows]), self._of_vertex)

    def _owners(self, ids: Array) -> Array:
        return (ids.astype(np.int64) * self._n_ranks // self._n_ids).astype(np.int32)

    def _joined(
        self, level: Level, vertices: Vertices, first: Array, second: Array, weights: Array
    ) -> Level:
        plan, index = Exchange(level.comm, self._owners(first)), IdIndex(self._owned_ids)
        first, second, weights = (plan.forward(column) for column in (first, second, weights))
        rows, columns, n_owned = index.find(first), index.find(second), len(self._owned_ids)
        ghost_ids = distinct(second[columns < 0])
        columns = np.where(columns < 0, n_owned + np.searchsorted(ghost_ids, second), columns)
        shape = (n_owned + len(ghost_ids),) * 2
        upper = scipy.sparse.triu(scipy.sparse.csr_array((weights, (rows, columns)), shape), 1)
        pins = np.column_stack([upper.row, upper.col]).astype(np.int32).ravel()
        edges = of_one_kind(np.arange(0, len(pins) + 1, 2, dtype=np.int32), pins, upper.data)
        owners = self._owners(ghost_ids)
        return Level(
            Halo(level.comm, index, n_owned, ghost_ids, owners), owners, vertices, edges, np.ones(1)
        )


def unweighted(level: Level) -> Level:
    """Each vertex and edge costs a rank the same time, whatever it weighs."""
    vertices = level.vertices._replace(sizes=np.ones(level.n_owned))
    edges = level.edges._replace(weights=np.ones(len(level.edges.weights)))
    return replace(level, vertices=vertices, edges=edges)


def _grow(level: Level, count: int, rng: np.random.Generator) -> Array:
    """An id per local vertex: even for a seed's region, odd for those that no seed reaches."""
    n_owned, first = level.n_owned, int(level.comm.sum_below(level.n_owned))
    seeds = np.arange(first * count // level.n_global, (first + n_owned) * count // level.n_global)
    ids = np.full(level.n_local, -1, np.int32)
    ids[rng.choice(n_owned, len(seeds), replace=False)] = 2 * seeds
    for _ in islice(spread_labels(level, ids), tuning.MOST_HOPS):
        pass
    # What no seed reaches, in small components or far down a thin strand, is dealt out in order.
    stranded = np.flatnonzero(ids[:n_owned] < 0)
    ids[stranded] = 2 * ((first + stranded) * count // level.n_global) + 1
    level.halo.update(ids)
    return ids.astype(np.int64)


def _sums(labels: Array, values: Array, count: int) -> Array:
    return np.bincount(labels, values, count).astype(np.float64)
