"""Which parts are made together, when there are too many to make at once."""

import math

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.exchange import gather_rows
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.bfs import nearest_labels
from engpar_mesh.partitioning.hypergraph.borders import borders
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.metis import metis_parts


def group_parts(level: Level, goal: Goal) -> Array:
    """A group per part, from 0: whole nodes, and neighbours if parts have a place. Collective."""
    size = goal.node_size or 1
    count = goal.nparts // size
    if count <= tuning.MOST_PARTS_AT_ONCE:
        return np.arange(goal.nparts) // size
    n_groups = min(math.ceil(count / tuning.PARTS_PER_GROUP), tuning.PARTS_PER_GROUP)
    groups = np.arange(count) * n_groups // count
    places = np.where(level.vertices.fixed >= 0, level.vertices.fixed, level.vertices.old_parts)
    if level.comm.any((places >= 0).any()):
        units = np.maximum(nearest_labels(level, places), 0) // size
        by_place = _neighbours_together(
            level, units, goal.shares[:, 0].reshape(-1, size).sum(axis=1), n_groups
        )
        if np.bincount(by_place).max() <= 2 * count // 3:
            groups = np.unique(by_place, return_inverse=True)[1]
    return np.repeat(groups, size)


def _neighbours_together(level: Level, parts: Array, shares: Array, n_groups: int) -> Array:
    """Partition the graph of the parts. Empty parts go with those that hold too much."""
    comm, count = level.comm, len(shares)
    held = comm.allreduce(np.bincount(parts, level.vertices.sizes + 1e-12, count).astype(float))
    hosts, empty = np.arange(count), np.flatnonzero(held == 0)
    excess = np.cumsum(np.maximum(held / held.sum() - shares, 0))
    hosts[empty] = np.searchsorted(
        excess, (np.arange(len(empty)) + 0.5) / max(len(empty), 1) * excess[-1]
    )
    own = borders(level, level.halo.extend(parts), count)
    first, second, lengths = (gather_rows(comm, column) for column in own)
    groups = np.zeros(count, np.int32)
    if comm.rank == 0:
        graph = scipy.sparse.csr_array((lengths, (first, second)), (count, count))
        weights, even = np.bincount(hosts, minlength=count), np.full(n_groups, 1 / n_groups)
        groups = metis_parts(graph, weights, even, tuning.UNEVEN_GROUPS, 0)[hosts]
    return comm.allreduce(groups)
