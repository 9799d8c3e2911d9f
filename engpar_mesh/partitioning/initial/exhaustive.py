"""A graph of a dozen vertices is solved by trying every labelling."""

from itertools import pairwise

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.initial import tuning


def best_labelling(level: Level, goal: Goal) -> Array | None:
    """The best parts of a level that is whole on this rank, or None if there are too many ways."""
    labels = _labellings(level, goal)
    if labels is None:
        return None
    weights, sizes, old_parts, *_ = level.vertices
    offsets, pins, edge_weights, kinds = level.edges
    loads, volume = np.zeros((goal.n_columns, goal.nparts, labels.shape[1])), 0.0
    n_empty = np.zeros(labels.shape[1], np.int32)
    for part in range(goal.nparts):
        is_in = labels == part
        n_empty += ~is_in.any(axis=0)
        loads[:, part] = np.einsum("vc,vl->cl", weights, is_in)
        for (begin, end), weight, kind in zip(pairwise(offsets), edge_weights, kinds, strict=True):
            touched = weight * is_in[pins[begin:end]].any(axis=0)
            loads[kind, part] += touched
            volume = volume + level.in_volume[kind] * touched
    cost = volume + goal.migration_weight * np.einsum(
        "v,vl->l", sizes, labels != old_parts[:, None]
    )
    fullness = (loads / goal.shares.T[:, :, None]).max(axis=1) / (loads.sum(axis=1) + 1e-50)
    over = np.maximum(fullness.round(11) - goal.tolerances[:, None], 0.0)
    best = np.arange(labels.shape[1])
    for key in (*(over[list(columns)].max(axis=0) for columns in goal.criteria), n_empty, cost):
        best = best[key[best] == key[best].min()]
    return labels[:, best[0]].astype(np.int32)


def _labellings(level: Level, goal: Goal) -> Array | None:
    """Vertices by labellings."""
    fixed = level.vertices.fixed.copy()
    if (fixed < 0).all() and not (goal.migration_weight or goal.classes.any()):
        fixed[:1] = 0  # the parts' names do not matter
    free = np.flatnonzero(fixed < 0)
    work = goal.nparts * (len(level.edges.pins) + level.vertices.weights.size)
    if not 0 < len(free) <= np.log(tuning.MOST_ENUMERATED / work) / np.log(max(goal.nparts, 2)):
        return None
    labels = np.repeat(fixed[:, None].astype(np.int16), goal.nparts ** len(free), axis=1)
    labels[free] = np.indices([goal.nparts] * len(free), np.int16).reshape(-1, labels.shape[1])
    return labels
