"""Rename the parts so that as much as possible stays where it was."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level


def best_names(comm: Comm, parts: Array, wanted: Array, weights: Array, classes: Array) -> Array:
    """A new name for each part, so that the vertices that get the part `wanted` weigh the most.

    Parts swap names only within a class. Collective.
    """
    nparts = len(classes)
    stays = parts == wanted
    kept = comm.allreduce(np.bincount(parts[stays], weights[stays], nparts).astype(np.float64))
    rows = np.flatnonzero(~stays & (wanted >= 0))
    rows = rows[classes[parts[rows]] == classes[wanted[rows]]]
    local = scipy.sparse.csr_array((weights[rows], (parts[rows], wanted[rows])), (nparts, nparts))
    triplets = local.tocoo()
    old, new = (allgather_rows(comm, side.astype(np.int32)) for side in triplets.coords)
    overlaps = allgather_rows(comm, triplets.data)
    names = np.arange(nparts, dtype=np.int32)
    if not overlaps.any():
        return names
    # Each part may also match a spare column of its own, which stands for any name left over.
    old, new = np.concatenate([old, names, names]), np.concatenate([new, names, names + nparts])
    values = np.concatenate([overlaps, kept * (1 + 1e-9), np.zeros(nparts)])
    costs = scipy.sparse.csr_array((values / values.sum(), (old, new)), (nparts, 2 * nparts))
    # Whole numbers keep the solver exact, so that it cannot cycle on rounding errors.
    costs.data = np.round((2 - costs.data) * 2.0**30)
    names = min_weight_full_bipartite_matching(costs)[1].astype(np.int32)
    unnamed = np.flatnonzero(names >= nparts)
    unused = np.setdiff1d(np.arange(nparts), names)
    names[_by_class(unnamed, classes)] = _by_class(unused, classes)
    return names


def kept_in_place(level: Level, parts: Array, goal: Goal) -> Array:
    """The same parts, under the names that move the least. Collective.

    A part with a fixed vertex keeps its name, and no part changes node.
    """
    vertices, everyone = level.vertices, np.arange(goal.nparts)
    pinned = np.bincount(vertices.fixed[vertices.fixed >= 0], minlength=goal.nparts)
    classes = goal.classes + everyone // (goal.node_size or goal.nparts) * goal.nparts
    classes = np.where(level.comm.allreduce(pinned) > 0, -1 - everyone, classes)
    return take(best_names(level.comm, parts, vertices.old_parts, vertices.sizes, classes), parts)


def _by_class(parts: Array, classes: Array) -> Array:
    return parts[np.argsort(classes[parts], kind="stable")]
